#!/bin/sh
# Prints the first block of a Markdown file that is fenced with a language. Arguments: the language, the file.
awk -v fence="\`\`\`$1" '$0 == fence { inside = 1; next } inside && $0 == "```" { exit } inside' "$2"
