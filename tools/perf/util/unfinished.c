// SPDX-License-Identifier: GPL-2.0
/* Reading a file whose perf record was killed, or found the disk full. */
#include "unfinished.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "debug.h"
#include "env.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "header.h"
#include "tp_pmu.h"

/* The size of the ring buffers is unknown. A compressed record holds at most one. */
#define DECOMPRESS_ROOM (64 << 20)

/* How much of the @room bytes at @event it takes, or 0 if that is no whole record. */
static u64 record_size(const union perf_event *event, u64 room)
{
	u64 size = room < sizeof(event->header) ? 0 : event->header.size;

	if (size < sizeof(event->header) || size > room || !event->header.type ||
	    event->header.type >= PERF_RECORD_HEADER_MAX)
		return 0;

	if (event->header.type != PERF_RECORD_AUXTRACE)
		return size;

	return size >= sizeof(event->auxtrace) && event->auxtrace.size <= room - size ?
	       size + event->auxtrace.size : 0;
}

/* The header has no size of the data. Give it that of the whole records. */
void perf_header__recover_data(struct perf_header *header, int fd, off_t file_size)
{
	u64 pos = header->data_offset, size;
	char *file;

	if (header->needs_swap || pos >= (u64)file_size)
		return;

	file = mmap(NULL, file_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (file == MAP_FAILED)
		return;

	while ((size = record_size((union perf_event *)(file + pos), file_size - pos))) {
		u32 type = ((union perf_event *)(file + pos))->header.type;

		if (type == PERF_RECORD_COMPRESSED || type == PERF_RECORD_COMPRESSED2) {
			header->env.comp_type = PERF_COMP_ZSTD;
			header->env.comp_mmap_len = DECOMPRESS_ROOM;
		}
		pos += size;
	}
	munmap(file, file_size);

	header->data_size = pos - header->data_offset;
	pr_warning("The file ends early. Reading the %" PRIu64 " bytes of records that it has.\n",
		   header->data_size);
}

static int name_tracepoint(void *evlist, const char *sys, const char *name)
{
	int id = tp_pmu__id(sys, name);
	struct evsel *evsel;

	evlist__for_each_entry((struct evlist *)evlist, evsel) {
		if (evsel->core.attr.type != PERF_TYPE_TRACEPOINT || evsel->name ||
		    id < 0 || evsel->core.attr.config != (u64)id)
			continue;

		if (asprintf(&evsel->name, "%s:%s", sys, name) < 0) {
			evsel->name = NULL;
			return -1;
		}
#ifdef HAVE_LIBTRACEEVENT
		evsel->tp_sys = strdup(sys);
		evsel->tp_name = strdup(name);
#endif
	}
	return 0;
}

static int name_system(void *evlist, const char *sys)
{
	return tp_pmu__for_each_tp_event(sys, evlist, name_tracepoint);
}

/* Their names and formats would have been at the end of the file. */
void evlist__recover_tracepoints(struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (evsel->core.attr.type == PERF_TYPE_TRACEPOINT) {
			pr_warning("Its tracepoints are taken to be those of the running kernel.\n");
			tp_pmu__for_each_tp_sys(evlist, name_system);
			return;
		}
	}
}
