#!/usr/bin/env bash
# refresh.sh [FILE]: generates POTFILES and the template from the source, merges the template into each translation,
# and lists the untranslated and fuzzy entries. With FILE, it only writes the template to that path.
set -euo pipefail

template=$(realpath -m "${1:-$(dirname "${BASH_SOURCE[0]}")/prof-viewer.pot}")
cd "$(dirname "${BASH_SOURCE[0]}")/.."

if (($# == 0)); then
  echo "# Every file with text to translate, in order. \`./dev translations\` makes this list." >po/POTFILES
  {
    find data -name '*.gschema.xml' -o -name '*.desktop.in' -o -name '*.xml.in'
    grep -rlE --include='*.[ch]' --include='*.ui' '\b(N?[CN]?_|(g_d)?ngettext) ?\(|translatable="yes"' libcapture viewer
  } | LC_ALL=C sort >>po/POTFILES
fi

xgettext --files-from=po/POTFILES --from-code=UTF-8 --add-comments=Translators: --add-location=file --no-wrap \
  --keyword=_ --keyword=N_ --keyword=C_:1c,2 --keyword=NC_:1c,2 --keyword=NN_:1,2 --keyword=g_dngettext:2,3 \
  --output=- | sed '1,/^$/d' >"$template.new"

# xgettext's header contains the date, which would change the file on every run.
cat - "$template.new" >"$template" <<'END'
# The text of prof-viewer. `./dev translations` makes this file.
msgid ""
msgstr ""
"Project-Id-Version: prof-viewer\n"
"MIME-Version: 1.0\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Content-Transfer-Encoding: 8bit\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

END
rm "$template.new"
(($# == 0)) || exit 0

while read -r language; do
  file=po/$language.po
  msgmerge --quiet --previous --no-wrap --add-location=file "$file" "$template" |
    msgattrib --no-obsolete --no-wrap --add-location=file --output-file="$file.new"
  mv "$file.new" "$file"

  for state in --untranslated --only-fuzzy; do
    msgattrib "$state" --no-wrap --add-location=file "$file" | sed '1,/^$/d'
  done
  msgfmt --check --statistics --verbose --output-file=/dev/null "$file"
done < <(grep -v '^#' po/LINGUAS)
