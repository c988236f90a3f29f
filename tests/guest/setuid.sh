#!/bin/sh
# A setuid program must not load plugins from its environment. Argument: the program in privileged.c.
export CROSSGRAD_PLUGINS=missing.so
"$1"
[ $? -eq 1 ] || { echo "an ordinary program ignored CROSSGRAD_PLUGINS"; exit 1; }

copy=$1.setuid
trap 'rm -f "$copy"' EXIT
cp "$1" "$copy"
chown nobody "$copy" 2>/dev/null || { echo "skipped: only root can give a file away"; exit 77; }
chmod 4750 "$copy"
"$copy"
case $? in
2) echo "the variable was ignored" ;;
0 | 1) echo "skipped: the setuid bit has no effect here"; exit 77 ;;
*) echo "a setuid program looked for a plugin"; exit 1 ;;
esac
