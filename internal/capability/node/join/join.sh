#!/bin/sh
# Joins this machine to the cluster. Arguments are passed on to kubeadm join.
# The token is only ever in private files, which are removed afterwards.
set -eu

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
trap 'exit 1' HUP INT TERM
cd "$dir"

cat >bootstrap-kubeconfig <<'LATCHKEY_EOF'
%sLATCHKEY_EOF

cat >kubeadm-join.yaml <<'LATCHKEY_EOF'
%sLATCHKEY_EOF

kubeadm join --config kubeadm-join.yaml "$@"
