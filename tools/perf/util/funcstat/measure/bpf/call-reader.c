// SPDX-License-Identifier: GPL-2.0
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "funcstat/base/log.h"
#include "funcstat/measure/bpf/call-reader.h"
#include "funcstat/measure/bpf/keys.h"
#include "funcstat/measure/bpf/engine.h"
#include "funcstat/measure/bpf/object.h"

/* So that a flood of calls cannot keep the caller from its signals, or from ending a burst. */
#define CALLS_PER_BATCH 64

struct fst_call_reader {
	const struct fst_bpf *bpf;
	struct ring_buffer *ring;
	fst_call_visitor visit;
	void *data;
};

static struct fst_identity identify(const struct fst_bpf *bpf, const struct fst_call *call)
{
	const struct fst_block_id *block = &bpf->blocks[call->block].id;
	struct fst_identity id = { .context = call->context, .cpu = -1, .tid = -1 };

	if (call->block >= bpf->config.first_keyed_block) {
		id.cgroup = block->cgroup ? bpf->options->cgroups[block->cgroup - 1].name : NULL;
		fst_bpf__set_keys(bpf, &bpf->blocks[call->block], &id);
	}
	return id;
}

static int take_record(void *context, void *record, size_t size)
{
	struct fst_call_reader *reader = context;
	struct fst_identity id;
	struct fst_call call;

	if (!reader->visit)
		return 0;
	memcpy(&call, record, size < sizeof(call) ? size : sizeof(call));
	id = identify(reader->bpf, &call);
	reader->visit(&call, &id, reader->data);
	return 0;
}

int fst_call_reader__new(struct fst_session *session, struct fst_call_reader **result)
{
	struct fst_call_reader *reader = calloc(1, sizeof(*reader));
	const struct fst_bpf *bpf = fst_session__bpf(session);

	*result = reader;
	if (!reader)
		return fst_error(-ENOMEM, "out of memory");
	reader->bpf = bpf;
	/* Calibration has used the slots and the ring. */
	memset(bpf->single, 0, sizeof(*bpf->single));
	if (!bpf->config.streams_calls)
		return 0;
	reader->ring = ring_buffer__new(fst_call_reader__fd(reader), take_record, reader, NULL);
	if (!reader->ring)
		return fst_error(-errno, "cannot map the ring buffer for single calls: %m");
	ring_buffer__consume(reader->ring);
	return 0;
}

void fst_call_reader__delete(struct fst_call_reader *reader)
{
	if (reader)
		ring_buffer__free(reader->ring);
	free(reader);
}

int fst_call_reader__fd(const struct fst_call_reader *reader)
{
	const struct fst_bpf *bpf = reader->bpf;

	return bpf->config.streams_calls ? bpf_map__fd(bpf->parts.call_ring) : -1;
}

int fst_call_reader__read(struct fst_call_reader *reader, fst_call_visitor visit, void *data)
{
	reader->visit = visit;
	reader->data = data;
	return reader->ring ? ring__consume_n(ring_buffer__ring(reader->ring, 0), CALLS_PER_BATCH) :
			      0;
}

uint64_t fst_call_reader__dropped(const struct fst_call_reader *reader)
{
	return reader->bpf->single->dropped;
}

size_t fst_call_reader__nr_slots(const struct fst_call_reader *reader)
{
	return reader->bpf->config.nr_slots;
}

bool fst_call_reader__copy_slot(struct fst_call_reader *reader, size_t slot, uint64_t *rank,
				struct fst_slow_call *copy, struct fst_identity *id)
{
	const struct fst_bpf *bpf = reader->bpf;
	uint64_t before = __atomic_load_n(&bpf->single->ranks[slot], __ATOMIC_ACQUIRE);

	if (before <= *rank || (before & FST_RANK_BUSY))
		return false;
	*copy = bpf->slow_calls[slot];
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (__atomic_load_n(&bpf->single->ranks[slot], __ATOMIC_RELAXED) != before)
		return false;
	*rank = before;
	*id = identify(bpf, &copy->call);
	return true;
}

uint64_t fst_call_reader__highest_left_out(const struct fst_call_reader *reader)
{
	return reader->bpf->single->highest_left_out;
}
