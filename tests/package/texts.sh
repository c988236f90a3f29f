#!/bin/sh
# The language model learns from context, gives the same result however its text was saved, and names the cause
# where it can't read one. Arguments: the example, and a text with Unix line ends.
set -eu
example=$1 text=$2
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
export CROSSGRAD_BACKEND=cpu

# Characters are counted rather than bytes, and all white space is one kind.
printf 'aé€ aé€\302\240aé€ \t aé€ aé€\n' >"$folder/utf-8"
"$example" "$folder/utf-8" | grep '19 characters of 4 kinds'

clean=$("$example" "$text")
echo "$clean" | grep 'the loss fell, and is below'
{ printf '\357\273\277' && sed 's/$/\r/' "$text"; } >"$folder/windows"
[ "$("$example" "$folder/windows")" = "$clean" ]

# refused FILE WORDS
refused() {
    if "$example" "$folder/$1" 2>"$folder/message"; then
        exit 1
    fi
    grep "$1: .*$2" "$folder/message"
}
: >"$folder/empty"
echo 'too few' >"$folder/short"
printf 'caf\351 au lait, as Latin-1 spells it\n' >"$folder/latin-1"
iconv -f UTF-8 -t UTF-16 "$text" >"$folder/utf-16"
iconv -f UTF-8 -t UTF-16LE "$text" >"$folder/unmarked"
refused missing 'No such file'
refused . 'Is a directory'
refused empty 'no text'
refused short 'has 7 characters, and needs 16'
for name in latin-1 utf-16 unmarked; do
    refused $name 'not UTF-8'
done
