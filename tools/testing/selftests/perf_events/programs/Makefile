# SPDX-License-Identifier: GPL-2.0
#
# Programs with known stacks, for tools/perf/tests/shell/callchain_*.sh. Those
# find them through PERF_TEST_PROGRAMS. The stacks depend on the compiler's
# options, so CFLAGS does not apply. This is a part of ../Makefile.

STACKS := stacks_bare stacks_fp stacks_jumps stacks_throw
STACKS := $(addprefix $(OUTPUT)/,$(STACKS) stacks_bare_stripped stacks_jumps_stripped)

STACKS_FLAGS := -Wall -D_GNU_SOURCE -O2 -fPIE -pthread -fomit-frame-pointer $(USERCFLAGS)

$(OUTPUT)/stacks_bare: STACKS_FLAGS += -static-pie
$(OUTPUT)/stacks_fp: STACKS_FLAGS += -static-pie -fno-omit-frame-pointer
$(OUTPUT)/stacks_jumps: STACKS_FLAGS += -pie -U_FORTIFY_SOURCE

$(OUTPUT)/stacks_bare $(OUTPUT)/stacks_fp: programs/depths.c programs/stacks.h
$(OUTPUT)/stacks_jumps: programs/jumps.c programs/stacks.h

$(OUTPUT)/stacks_bare $(OUTPUT)/stacks_fp $(OUTPUT)/stacks_jumps:
	$(call msg,CC,,$@)
	$(Q)$(CC) $(STACKS_FLAGS) $(filter %.c,$^) -o $@

$(OUTPUT)/stacks_throw: programs/throw.cpp programs/stacks.h
	$(call msg,CXX,,$@)
	$(Q)$(CC) $(STACKS_FLAGS) -static-pie $< -lstdc++ -o $@

$(OUTPUT)/%_stripped: $(OUTPUT)/%
	$(call msg,STRIP,,$@)
	$(Q)$(CROSS_COMPILE)strip $< -o $@

# They need GCC, with its C++ compiler and static libraries. The tests skip without them.
HAVE_STACKS := $(shell echo 'int __attribute__((noipa)) main() { try { throw 0; } catch (...) {} }' | \
	$(CC) -Werror -fPIE -static-pie -x c++ - -lstdc++ -o /dev/null 2>/dev/null && echo y)

ifeq ($(HAVE_STACKS),y)
TEST_GEN_FILES += $(STACKS)
all: $(STACKS)
endif
