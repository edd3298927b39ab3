# SPDX-License-Identifier: GPL-2.0
# Teaches asciidoctor the way perf's manual refers to a page: linkperf:perf-stat[1].
Asciidoctor::Extensions.register do
  inline_macro :linkperf do
    name_positional_attributes 'section'
    process do |parent, page, attributes|
      create_inline parent, :quoted, "#{page}(#{attributes['section']})", type: :strong
    end
  end
end
