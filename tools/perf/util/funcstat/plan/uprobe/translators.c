// SPDX-License-Identifier: GPL-2.0
/*
 * A translator that a target starts must lose its probes before it maps a probed file. A site on its
 * first instruction lets the BPF code hold it until then.
 */
#include <errno.h>

#include "funcstat/plan/uprobe/placer.h"
#include "funcstat/target/translator.h"

#define LONGEST_INSN 16

static int add_translator(struct fst_placer *placer, struct fst_object *object)
{
	struct fst_image *image = fst_images__get(placer->plan->images, object);
	struct fst_action hold = { .role = FST_ACTION_HOLD_TRANSLATOR, .context = FST_ANY_CONTEXT };
	const struct fst_code *code;
	GElf_Ehdr header;

	if (!image)
		return -ENOMEM;
	if (!gelf_getehdr(object->elf, &header) || !fst_object__is_code(object, header.e_entry))
		return 0;
	code = fst_code__get(image,
			     (struct fst_range){ header.e_entry, header.e_entry + LONGEST_INSN });
	if (!code)
		return -ENOMEM;
	if (!code->nr_insns || !fst_insn__is_probeable(code->insns))
		return 0;
	return fst_placer__add_action(placer, (struct fst_cursor){ code, code->insns }, hold);
}

int fst_placer__place_translators(struct fst_placer *placer)
{
	int err = 0;

	for (size_t i = 0; !err && fst_translator__program(i); i++) {
		struct fst_object *object = fst_resolver__program(placer->plan->images->resolver,
								  fst_translator__program(i));

		if (object && object->arch == FST_ARCH_NATIVE)
			err = add_translator(placer, object);
	}
	return err;
}
