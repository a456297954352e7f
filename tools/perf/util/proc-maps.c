// SPDX-License-Identifier: GPL-2.0
/* Finding the mappings of a running process. */
#include "proc-maps.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <api/io_dir.h>
#include <linux/fs.h>
#include <linux/kernel.h>
#include <perf/event.h>

static int open_thread(const char *root_dir, pid_t pid, pid_t tid)
{
	char path[PATH_MAX];

	scnprintf(path, sizeof(path), "%s/proc/%d/task/%d/maps", root_dir, pid, tid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static bool has_mappings(int fd)
{
	char first;

	return fd >= 0 && pread(fd, &first, 1, 0) == 1;
}

/* The maps of a process. Those of a first thread that has exited are empty. */
int proc_maps__open(const char *root_dir, pid_t pid)
{
	int fd = open_thread(root_dir, pid, pid);
	struct io_dirent64 *entry;
	char path[PATH_MAX];
	struct io_dir dir;

	if (has_mappings(fd))
		return fd;

	scnprintf(path, sizeof(path), "%s/proc/%d/task", root_dir, pid);
	io_dir__init(&dir, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	if (dir.dirfd < 0)
		return fd;

	while ((entry = io_dir__readdir(&dir))) {
		pid_t tid = atoi(entry->d_name);
		int other;

		if (!tid || tid == pid)
			continue;

		other = open_thread(root_dir, pid, tid);
		if (has_mappings(other)) {
			if (fd >= 0)
				close(fd);
			fd = other;
			break;
		}
		if (other >= 0)
			close(other);
		else if (errno == EACCES)
			break;
	}
	close(dir.dirfd);
	return fd;
}

/**
 * proc_maps__next_code - Get an executable mapping, without the text of all others.
 * @fd: From proc_maps__open().
 * @map: The previous one, or one whose start and len are 0. Gets the next.
 * @name_size: How much of its filename may be used.
 *
 * Return: 1, 0 at the end, or -1 if the kernel lacks PROCMAP_QUERY.
 */
int proc_maps__next_code(int fd, struct perf_record_mmap2 *map, size_t name_size)
{
	struct procmap_query query = {
		.size		= sizeof(query),
		.query_flags	= PROCMAP_QUERY_COVERING_OR_NEXT_VMA | PROCMAP_QUERY_VMA_EXECUTABLE,
		.query_addr	= map->start + map->len,
		.vma_name_addr	= (unsigned long)map->filename,
		.vma_name_size	= name_size,
	};
	int err;

	map->filename[0] = '\0';
	err = ioctl(fd, PROCMAP_QUERY, &query);
	if (err && errno == ENAMETOOLONG) {
		strcpy(map->filename, "//toolong");
		query.vma_name_addr = 0;
		query.vma_name_size = 0;
		err = ioctl(fd, PROCMAP_QUERY, &query);
	}
	if (err)
		return errno == ENOENT || errno == ESRCH ? 0 : -1;

	map->start = query.vma_start;
	map->len = query.vma_end - query.vma_start;
	map->pgoff = query.vma_offset;
	map->maj = query.dev_major;
	map->min = query.dev_minor;
	map->ino = query.inode;
	map->flags = query.vma_flags & PROCMAP_QUERY_VMA_SHARED ? MAP_SHARED : MAP_PRIVATE;
	map->prot = PROT_EXEC | (query.vma_flags & PROCMAP_QUERY_VMA_READABLE ? PROT_READ : 0) |
		    (query.vma_flags & PROCMAP_QUERY_VMA_WRITABLE ? PROT_WRITE : 0);
	return 1;
}
