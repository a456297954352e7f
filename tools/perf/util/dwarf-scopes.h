/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_DWARF_SCOPES_H
#define __PERF_DWARF_SCOPES_H

#include <elfutils/libdwfl.h>

int dwarf_scopes__walk(Dwfl_Module *mod, Dwarf_Die *cu_die, Dwarf_Addr addr,
		       int (*callback)(Dwarf_Die *die, void *data), void *data);
void dwarf_scopes__free(Dwfl *dwfl);

#endif /* __PERF_DWARF_SCOPES_H */
