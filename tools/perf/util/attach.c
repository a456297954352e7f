// SPDX-License-Identifier: GPL-2.0
/*
 * Open inheritable events on running processes, so that each of their threads
 * has every event exactly once.
 *
 * A thread on which the events are opened is a root. What another thread has
 * depends on when it, or an ancestor, was cloned from a root: nothing if before
 * the first open, all events if after the last, and else a part of them. The
 * work is done when, at one instant, each thread has all events of one root and
 * none of any other. Inheritance keeps it so from then on.
 *
 * Usually no thread appears meanwhile, and one pass shows that. Otherwise the
 * events of each root are opened between two marks (see lineage.c). Heirs of
 * the second have all of them, heirs of only the first may have a part. Then,
 * round by round:
 *
 *  - a thread that is not known to have events becomes a root at once, since it
 *    may be about to start a successor and exit;
 *  - a root that turns out to be an heir is closed again;
 *  - a root whose heirs have only a part is closed, which takes the events from
 *    the heirs too, so that the next round can start afresh with all of them.
 *
 * The events are disabled throughout, and the processes are never stopped.
 */
#include "attach.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <api/fs/fs.h>
#include <api/io_dir.h>
#include <internal/threadmap.h>
#include <internal/xyarray.h>
#include <linux/time64.h>
#include <linux/zalloc.h>
#include <perf/threadmap.h>

#include "debug.h"
#include "evlist.h"
#include "evsel.h"
#include "intlist.h"
#include "lineage.h"
#include "strlist.h"
#include "thread_map.h"
#include "time-utils.h"

/* For the rounds that follow the first pass. Stated in perf-record.txt. */
#define TIME_LIMIT_SEC	10
/* For the roots to show that they are not in the middle of a clone. */
#define SETTLE_NS	(250 * NSEC_PER_MSEC)
/* For heirs with a part of the events to exit. Doubles each time they don't. */
#define PATIENCE_NS	(10 * NSEC_PER_MSEC)

struct root {
	pid_t		tid;
	int		round;		/* in which it was last opened */
	int		strikes;	/* times it was closed for its heirs */
	bool		open;
	bool		exited;		/* before it could be opened */
	bool		settled;
	bool		has_run;
	long		first_ticks;	/* CPU time when first looked at, or -1 */
	u64		opened_at;
	struct lineage_mark *before, *after;
	struct xyarray	*fds[];		/* for each evsel */
};

struct attach {
	struct evlist	*evlist;
	const char	*pids;
	bool		(*stopped)(void);
	struct perf_thread_map *one;	/* the thread being opened */
	struct intlist	*roots;		/* by tid, open or not */
	struct lineage	*lineage;	/* NULL while there are no marks */
	bool		blind;		/* heirs may have gone unnoticed */
	int		round;		/* no thread had events before round 0 */
};

#define attach__for_each_root(attach, node, root)				\
	for (node = intlist__first((attach)->roots);				\
	     node && (root = node->priv); node = intlist__next(node))

/*
 * The kernel walks the threads in one go only within one getdents(), and stops
 * short when the thread that it is at exits. So the list is complete if it had
 * room to spare and its last thread is still there.
 */
static int list_process(struct intlist *tids, pid_t pid)
{
	size_t size = 64 * 1024;
	char path[PATH_MAX], *buf = NULL;
	int fd, err = -EAGAIN;

	scnprintf(path, sizeof(path), "%s/%d/task", procfs__mountpoint(), pid);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? 0 : -errno;

	for (int tries = 0; err == -EAGAIN && tries < 1000; tries++) {
		struct io_dirent64 *entry = NULL;
		ssize_t len;

		free(buf);
		buf = malloc(size);
		lseek(fd, 0, SEEK_SET);
		len = buf ? perf_getdents64(fd, buf, size) : -1;
		if (len < 0) {
			err = errno == ENOENT ? 0 : -errno;
			break;
		}
		if (size - len < sizeof(*entry)) {
			size *= 4;
			continue;
		}

		for (ssize_t pos = 0; pos < len && err == -EAGAIN; pos += entry->d_reclen) {
			entry = (struct io_dirent64 *)(buf + pos);
			if (entry->d_name[0] != '.' && !intlist__findnew(tids, atoi(entry->d_name)))
				err = -ENOMEM;
		}
		if (err == -EAGAIN && (!entry || !faccessat(fd, entry->d_name, F_OK, 0)))
			err = 0;
	}
	free(buf);
	close(fd);
	return err;
}

/* Every thread that the processes had at some instant, and maybe some earlier ones. */
int attach__list_threads(const char *pids, struct intlist **tids)
{
	struct strlist *list = strlist__new(pids, NULL);
	struct str_node *pid;
	int err = -ENOMEM;

	*tids = intlist__new(NULL);
	if (list && *tids) {
		err = 0;
		strlist__for_each_entry(pid, list)
			err = err ?: list_process(*tids, atoi(pid->s));
	}
	strlist__delete(list);
	return err;
}

void evlist__use_threads(struct evlist *evlist, struct perf_thread_map *threads)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (evsel->core.system_wide)
			continue;
		perf_thread_map__put(evsel->core.threads);
		evsel->core.threads = perf_thread_map__get(threads);
	}
	perf_thread_map__put(evlist__core(evlist)->threads);
	evlist__core(evlist)->threads = perf_thread_map__get(threads);
}

static struct root *root__new(struct evlist *evlist, pid_t tid)
{
	struct root *root;

	root = zalloc(sizeof(*root) + evlist__nr_entries(evlist) * sizeof(root->fds[0]));
	if (root)
		root->tid = tid;
	return root;
}

/* perf stat keeps the events that it could not open in its list. */
static bool evsel__is_on_roots(struct evsel *evsel)
{
	return !evsel->core.system_wide && evsel->supported;
}

/* The evsels have been opened on one thread. Leave them ready for another. */
static void root__take_fds(struct root *root, struct evlist *evlist)
{
	struct evsel *evsel;
	int i = 0;

	evlist__for_each_entry(evlist, evsel) {
		if (evsel__is_on_roots(evsel)) {
			root->fds[i] = evsel->core.fd;
			evsel->core.fd = NULL;
		}
		i++;
	}
}

static void root__unmark(struct root *root)
{
	lineage_mark__delete(root->before);
	lineage_mark__delete(root->after);
	root->before = NULL;
	root->after = NULL;
}

static void root__close(struct root *root, struct evlist *evlist)
{
	root__unmark(root);
	root->open = false;

	for (int i = evlist__nr_entries(evlist) - 1; i >= 0; i--) {
		struct xyarray *fds = root->fds[i];

		for (int cpu = 0; fds && cpu < xyarray__max_x(fds); cpu++) {
			int fd = *(int *)__xyarray__entry(fds, cpu, 0);

			if (fd >= 0)
				close(fd);
		}
		xyarray__delete(fds);
		root->fds[i] = NULL;
	}
}

static int root__open_events(struct root *root, struct attach *attach)
{
	struct evsel *evsel;
	int err = 0;

	perf_thread_map__set_pid(attach->one, 0, root->tid);

	evlist__for_each_entry(attach->evlist, evsel) {
		struct perf_event_attr attr = evsel->core.attr;

		if (!evsel__is_on_roots(evsel))
			continue;

		err = evsel__open(evsel, evsel->core.cpus, attach->one);
		if (err) {
			/* The event is known to work, whatever this thread made of it. */
			evsel->core.attr = attr;
			evsel->supported = true;
			break;
		}
	}
	root__take_fds(root, attach->evlist);
	return err;
}

static int root__mark(struct root *root, struct attach *attach, struct lineage_mark **mark)
{
	if (!attach->lineage)
		return 0;

	*mark = lineage__mark(attach->lineage, root->tid);
	return *mark ? 0 : -errno;
}

/* A thread that has exited is not an error. */
static int root__open(struct root *root, struct attach *attach)
{
	int pin = lineage__pin_context(root->tid);
	int err = pin < 0 ? -errno : 0;

	err = err ?: root__mark(root, attach, &root->before);
	err = err ?: root__open_events(root, attach);
	err = err ?: root__mark(root, attach, &root->after);
	if (pin >= 0)
		close(pin);

	root->round = attach->round;
	root->open = !err;
	root->settled = false;
	root->has_run = false;
	root->first_ticks = -1;
	root->opened_at = rdclock();
	if (!err)
		return 0;

	/* An exit in the middle of an open can show as another error than ESRCH. */
	root__close(root, attach->evlist);
	pin = lineage__pin_context(root->tid);
	root->exited = pin < 0 && errno == ESRCH;
	if (pin >= 0)
		close(pin);

	return root->exited ? 0 : err;
}

/*
 * A clone that was under way when a root was opened can yet produce a thread
 * without events. It is over once the root has slept or exited, or has used a
 * whole tick of CPU time.
 */
static void root__observe(struct root *root)
{
	char entry[64], state, *buf = NULL, *fields = NULL;
	long utime, stime;
	size_t len;

	scnprintf(entry, sizeof(entry), "%d/task/%d/stat", root->tid, root->tid);
	if (!procfs__read_str(entry, &buf, &len))
		fields = strrchr(buf, ')');

	if (fields && sscanf(fields, ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld %ld",
			     &state, &utime, &stime) == 3) {
		if (root->first_ticks < 0)
			root->first_ticks = utime + stime;
		root->has_run |= state != 'R' || utime + stime;
		root->settled = !strchr("RD", state) || utime + stime > root->first_ticks + 1;
	} else {
		root->has_run = true;
		root->settled = true;
	}
	free(buf);
}

static struct root *attach__find(struct attach *attach, pid_t tid)
{
	struct int_node *node = intlist__find(attach->roots, tid);

	return node ? node->priv : NULL;
}

static struct root *attach__findnew(struct attach *attach, pid_t tid)
{
	struct int_node *node = intlist__findnew(attach->roots, tid);

	if (node && !node->priv) {
		node->priv = root__new(attach->evlist, tid);
		if (!node->priv) {
			intlist__remove(attach->roots, node);
			return NULL;
		}
	}
	return node ? node->priv : NULL;
}

static int attach__read_marks(struct attach *attach)
{
	int err = attach->lineage ? lineage__update(attach->lineage) : 0;

	attach->blind |= err == -ENOBUFS;
	return err == -ENOBUFS ? 0 : err;
}

static void attach__close_roots(struct attach *attach)
{
	struct int_node *node;
	struct root *root;

	attach__for_each_root(attach, node, root)
		root__close(root, attach->evlist);
}

static int attach__settle(struct attach *attach)
{
	u64 deadline = rdclock() + SETTLE_NS;

	for (;;) {
		struct int_node *node;
		struct root *root;
		bool waiting = false, late = rdclock() > deadline;
		int err = 0;

		attach__for_each_root(attach, node, root) {
			if (!root->open || root->settled)
				continue;
			if (attach->stopped())
				return -EINTR;

			root__observe(root);
			/* Long waits for a CPU or a disk are not worth waiting out. */
			if (late && (root->has_run || !root->round))
				root->settled = true;
			waiting |= !root->settled;
			err = err ?: attach__read_marks(attach);
		}
		if (err || !waiting || late)
			return err ?: attach__read_marks(attach);

		usleep(USEC_PER_MSEC);
	}
}

/*
 * For each of @tids, set priv to the root that it has inherited from, if any.
 * A thread may know of two, but then one of them is an heir of the other.
 */
static void attach__find_sources(struct attach *attach, struct intlist *tids)
{
	struct int_node *node, *heir, *tid;
	struct root *root;

	intlist__for_each_entry(tid, tids)
		tid->priv = NULL;

	attach__for_each_root(attach, node, root) {
		if (!root->before)
			continue;

		intlist__for_each_entry(heir, lineage_mark__heirs(root->before)) {
			tid = intlist__find(tids, heir->i);
			if (tid)
				tid->priv = root;
		}
	}
}

static void attach__close_heirs(struct attach *attach)
{
	struct int_node *node, *heir;
	struct root *root, *twice;

	attach__for_each_root(attach, node, root) {
		if (!root->before)
			continue;

		intlist__for_each_entry(heir, lineage_mark__heirs(root->before)) {
			twice = attach__find(attach, heir->i);
			if (twice && twice->open)
				root__close(twice, attach->evlist);
		}
	}
}

/* Make roots of those of @tids that are not known to have any event. */
static int attach__open_roots(struct attach *attach, struct intlist *tids)
{
	struct rb_node *rb;
	int err = attach__read_marks(attach);

	attach__find_sources(attach, tids);

	/* The youngest threads are the likeliest to exit soon. */
	for (rb = rb_last(&tids->rblist.entries.rb_root); rb && !err; rb = rb_prev(rb)) {
		struct int_node *tid = rb_entry(rb, struct int_node, rb_node);
		struct root *root;

		if (tid->priv)
			continue;
		if (attach->stopped())
			return -EINTR;

		root = attach__findnew(attach, tid->i);
		if (!root)
			return -ENOMEM;
		if (!root->open && !root->exited)
			err = root__open(root, attach) ?: attach__read_marks(attach);
	}
	return err;
}

/* Did @tid have all events once, or was it dead, when this round listed it? */
static bool attach__had_covered(struct attach *attach, struct int_node *tid)
{
	struct root *source = tid->priv, *root = attach__find(attach, tid->i);

	if (source)
		return intlist__has_entry(lineage_mark__heirs(source->after), tid->i);

	return root && (root->open || root->exited) && root->round < attach->round;
}

/*
 * A root that clones faster than it can be opened always has heirs with a part
 * of the events. Only waiting for those to exit gets anywhere then.
 */
static void attach__close_partial(struct attach *attach, struct intlist *tids)
{
	struct int_node *tid;

	intlist__for_each_entry(tid, tids) {
		struct root *source = tid->priv;

		if (!source || !source->open || attach__had_covered(attach, tid))
			continue;

		if (rdclock() - source->opened_at > (u64)PATIENCE_NS << source->strikes) {
			root__close(source, attach->evlist);
			source->strikes++;
		}
	}
}

static bool attach__is_settled(struct attach *attach)
{
	struct int_node *node;
	struct root *root;

	attach__for_each_root(attach, node, root) {
		if (root->open && !root->settled)
			return false;
	}
	return true;
}

enum round_flags {
	ROUND_OPENS	= 1 << 0,	/* may make new roots */
	ROUND_REPAIRS	= 1 << 1,	/* may close roots for a later round to redo */
};

/* Returns 0 if the work is done, -EAGAIN if not, or another error. */
static int attach__round(struct attach *attach, enum round_flags flags)
{
	bool done = attach__is_settled(attach);
	struct intlist *tids;
	struct int_node *tid;
	int err;

	err = attach__list_threads(attach->pids, &tids);
	if (!err && (flags & ROUND_OPENS))
		err = attach__open_roots(attach, tids);
	err = err ?: attach__settle(attach);
	attach__close_heirs(attach);
	if (err)
		goto out;

	attach__find_sources(attach, tids);
	intlist__for_each_entry(tid, tids)
		done &= attach__had_covered(attach, tid);

	if (!done && (flags & ROUND_REPAIRS))
		attach__close_partial(attach, tids);

	err = done ? 0 : -EAGAIN;
out:
	attach->round++;
	intlist__delete(tids);
	return err;
}

/* Forget everything, and make a root of every thread. */
static int attach__first_pass(struct attach *attach)
{
	int err;

	attach__close_roots(attach);
	err = attach__read_marks(attach);
	attach->blind = false;
	attach->round = 0;

	err = err ?: attach__round(attach, ROUND_OPENS);
	return err == -EAGAIN ? 0 : err;
}

/* Could this root be an heir without that having been seen? */
static bool attach__doubts(struct attach *attach, struct root *root)
{
	return root->open && root->round > 0 && (attach->blind || !root->has_run);
}

static bool attach__has_doubts(struct attach *attach)
{
	struct int_node *node;
	struct root *root;

	attach__for_each_root(attach, node, root) {
		if (attach__doubts(attach, root))
			return true;
	}
	return false;
}

/* On -ETIMEDOUT the roots are usable, though some threads may lack events. */
static int attach__follow_clones(struct attach *attach)
{
	int err = attach__first_pass(attach);
	u64 deadline = rdclock() + (u64)TIME_LIMIT_SEC * NSEC_PER_SEC;
	struct int_node *node;
	struct root *root;
	bool last = false;

	while (!err && !last) {
		if (attach->stopped())
			return -EINTR;

		last = rdclock() > deadline;
		err = attach__round(attach, ROUND_OPENS | (last ? 0 : ROUND_REPAIRS));
		if (!err && !attach__has_doubts(attach))
			return 0;
		if (err && err != -EAGAIN)
			return err;

		err = 0;
		if (!last && attach->blind && attach__has_doubts(attach))
			err = attach__first_pass(attach);
		else
			usleep(USEC_PER_MSEC);
	}

	/* A missing thread is a smaller error than one that counts double. */
	attach__for_each_root(attach, node, root) {
		if (attach__doubts(attach, root))
			root__close(root, attach->evlist);
	}
	return err ?: -ETIMEDOUT;
}

static void attach__unmark(struct attach *attach)
{
	struct int_node *node;
	struct root *root;

	attach__for_each_root(attach, node, root)
		root__unmark(root);

	lineage__delete(attach->lineage);
	attach->lineage = NULL;
}

static int attach__open(struct attach *attach)
{
	int err = attach__first_pass(attach) ?: attach__round(attach, 0);

	if (err != -EAGAIN)
		return err;

	pr_debug("Threads are being created, tracking which of them inherit events\n");
	attach__close_roots(attach);
	attach->lineage = lineage__new();
	err = attach->lineage ? attach__follow_clones(attach) : -errno;
	attach__unmark(attach);
	pr_debug("Attached in %d rounds\n", attach->round);

	if (err == -ETIMEDOUT) {
		pr_warning("WARNING: Could not catch up with new threads in %d seconds.\n"
			   "Some threads may be missing from the recording.\n", TIME_LIMIT_SEC);
		return 0;
	}
	if (err && err != -EINTR) {
		errno = -err;
		pr_warning("WARNING: Could not track new threads while attaching: %m\n"
			   "Some threads may be missing from the recording.\n");
		return attach__first_pass(attach);
	}
	return err;
}

static void root__give_fds(struct root *root, struct evlist *evlist, int thread)
{
	struct evsel *evsel;
	int i = 0;

	evlist__for_each_entry(evlist, evsel) {
		struct xyarray *fds = root->fds[i];

		for (int cpu = 0; fds && cpu < xyarray__max_x(fds); cpu++) {
			*(int *)__xyarray__entry(evsel->core.fd, cpu, thread) =
				*(int *)__xyarray__entry(fds, cpu, 0);
		}
		xyarray__delete(fds);
		root->fds[i++] = NULL;
	}
}

/* Leave the evlist as if it had been opened on a thread map of the roots. */
static int attach__commit(struct attach *attach)
{
	struct perf_thread_map *threads;
	struct int_node *node;
	struct evsel *evsel;
	struct root *root;
	int nr = 0;

	attach__for_each_root(attach, node, root)
		nr += root->open;
	if (!nr)
		return -ESRCH;

	evlist__for_each_entry(attach->evlist, evsel) {
		if (evsel__is_on_roots(evsel) &&
		    perf_evsel__alloc_fd(&evsel->core, perf_cpu_map__nr(evsel->core.cpus), nr))
			return -ENOMEM;
	}

	threads = perf_thread_map__new_array(nr, NULL);
	if (!threads)
		return -ENOMEM;

	nr = 0;
	attach__for_each_root(attach, node, root) {
		if (root->open) {
			perf_thread_map__set_pid(threads, nr, root->tid);
			root__give_fds(root, attach->evlist, nr++);
		}
	}
	evlist__use_threads(attach->evlist, threads);
	perf_thread_map__put(threads);
	return 0;
}

/* The evsels are open on perf itself. */
static int attach__run(struct attach *attach)
{
	struct root *self = root__new(attach->evlist, 0), *root;
	struct int_node *node;
	int pin, err;

	if (!self)
		return -ENOMEM;

	/* Held to the end, since the last close of a tracepoint is slow. */
	root__take_fds(self, attach->evlist);

	/* Otherwise the pin of each root is the first software event, and the last. */
	pin = lineage__pin_context(getpid());

	err = attach__open(attach) ?: attach__commit(attach);

	if (pin >= 0)
		close(pin);

	attach__close_roots(attach);
	attach__for_each_root(attach, node, root)
		free(root);
	root__close(self, attach->evlist);
	free(self);
	return err;
}

/**
 * evlist__attach - Open inheritable events on all threads of some processes.
 * @evlist: The events. Its thread map is replaced by the threads that they end
 *          up being opened on.
 * @pids: The processes, separated by commas.
 * @open_events: Opens each evsel on its thread map, may change or remove those
 *               that do not work, and reports errors.
 * @arg: For @open_events.
 * @stopped: Once this is true, as after a signal, the attach gives up. The events
 *           may then be open on perf itself, and are not to be enabled.
 *
 * @open_events first gets to try the events on perf itself, which neither exits
 * nor clones. Should the processes then refuse what it has settled on, it is
 * called again for the threads that they have, to deal with that as it sees fit.
 *
 * Return: 0, -ENOMEM, or the error of @open_events.
 */
int evlist__attach(struct evlist *evlist, const char *pids,
		   int (*open_events)(void *arg), void *arg, bool (*stopped)(void))
{
	struct perf_thread_map *original = perf_thread_map__get(evlist__core(evlist)->threads);
	struct perf_thread_map *own = thread_map__new_by_tid(getpid());
	struct attach attach = {
		.evlist	= evlist,
		.pids	= pids,
		.stopped = stopped,
		.one	= thread_map__new_by_tid(getpid()),
		.roots	= intlist__new(NULL),
	};
	int err = -ENOMEM;

	if (own && attach.one && attach.roots) {
		evlist__use_threads(evlist, own);
		err = open_events(arg);
	}

	if (!err && attach__run(&attach)) {
		struct perf_thread_map *listed = thread_map__new_str(pids, NULL, false);

		evlist__close(evlist);
		evlist__use_threads(evlist, stopped() ? own : listed ?: original);
		perf_thread_map__put(listed);
		err = open_events(arg);
		if (!err && !stopped())
			pr_warning("WARNING: Threads that were created during the attach may be missing.\n");
	}

	intlist__delete(attach.roots);
	perf_thread_map__put(attach.one);
	perf_thread_map__put(own);
	perf_thread_map__put(original);
	return err;
}

/* The threads of @pids that are not in the thread map, or NULL on failure. */
struct intlist *evlist__unmapped_threads(struct evlist *evlist, const char *pids)
{
	struct perf_thread_map *threads = evlist__core(evlist)->threads;
	struct intlist *tids;

	if (attach__list_threads(pids, &tids)) {
		intlist__delete(tids);
		return NULL;
	}

	for (int i = 0; i < perf_thread_map__nr(threads); i++) {
		struct int_node *tid = intlist__find(tids, perf_thread_map__pid(threads, i));

		if (tid)
			intlist__remove(tids, tid);
	}
	return tids;
}
