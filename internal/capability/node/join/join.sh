#!/bin/sh
set -eu

usage() {
  cat <<'END'
Joins this machine to the cluster. Run it as root. It needs kubeadm and curl.

  --node-name NAME          the Node's name, by default the machine's
  --node-ip ADDRESS         the Node's address
  --cri-socket URL          the container runtime's socket
  --kubelet-arg NAME=VALUE  an argument for the kubelet, as often as needed
  --patches DIR             kubeadm's patches, such as kubeletconfiguration.yaml

Other arguments go to kubeadm join, such as --ignore-preflight-errors or --dry-run.
END
}

fail() {
  printf 'join.sh: %s\n' "$*" >&2
  exit 1
}

server={{quote .Server}}
taints={{quote .Taints}}
labels={{quote .Labels}}
annotations={{quote .Annotations}}

# The token is only ever in private files, and never in a program's arguments.
write_credentials() {
  cat >"$dir/kubeconfig" <<'LATCHKEY_EOF'
{{.Kubeconfig}}LATCHKEY_EOF
  sed -n 's/^ *certificate-authority-data: *//p' "$dir/kubeconfig" | base64 -d >"$dir/ca.crt"
  sed -n 's/^ *token: *//p' "$dir/kubeconfig" >"$dir/token"
  sed 's/.*/header = "Authorization: Bearer &"/' "$dir/token" >"$dir/curlrc"
}

# text prints a value as a YAML string.
text() { printf "'%s'" "$(printf %s "$1" | sed "s/'/''/g")"; }

# kubeadm writes these into an environment file, where a space or a quote would not stay text.
add_kubelet_arg() {
  case $1 in
  '' | =* | *[[:space:]\"\'\\\$\`]*) fail "--kubelet-arg must be NAME=VALUE, with no space, quote, backslash or \$: use --patches for such a value" ;;
  hostname-override=*) fail "use --node-name in place of hostname-override" ;;
  register-with-taints=*) fail "register-with-taints would replace the group's taints: set them in its spec.nodeTemplate" ;;
  *=*) kubelet_args="$kubelet_args{name: $(text "${1%%=*}"), value: $(text "${1#*=}")}, " ;;
  *) add_kubelet_arg "$1=true" ;;
  esac
}

# Beside --config, kubeadm refuses most flags, so they become part of the configuration.
take_option() {
  case $2 in '' | *[[:cntrl:]]*) fail "$1 needs a value, on one line" ;; esac
  case $1 in
  --node-name) name=$2 ;;
  --node-ip) add_kubelet_arg "node-ip=$2" ;;
  --kubelet-arg) add_kubelet_arg "${2#--}" ;;
  --cri-socket) cri_socket=$2 ;;
  --patches) [ -d "$2" ] || fail "--patches names $2, which is no directory"; patches=$2 ;;
  esac
}

# With discovery by file, kubeadm takes nothing from cluster-info. But if the token may read that and it is missing,
# kubeadm waits for it. Asking as another user is refused, and on a refusal kubeadm goes on with the token alone.
write_config() {
  discovery="file: {kubeConfigPath: $(text "$dir/kubeconfig")}"
  if [ "$(status_of /api/v1/namespaces/kube-public/configmaps/cluster-info)" = 404 ]; then
    echo '    as: latchkey:skip-cluster-info' >>"$dir/kubeconfig"
    discovery="$discovery, tlsBootstrapToken: '$(cat "$dir/token")'"
  fi
  cat >"$dir/join.yaml" <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery: {$discovery}
patches: {directory: $(text "$patches")}
nodeRegistration:
  name: $(text "$name")
  criSocket: $(text "$cri_socket")
  kubeletExtraArgs: [$kubelet_args]
  taints: $taints
END
}

request() {
  path=$1
  shift
  curl --disable --silent --globoff --max-time 10 --cacert "$dir/ca.crt" "$@" "$server$path"
}

as_token() { request "$@" --config "$dir/curlrc"; }

status_of() { as_token "$1" --retry 3 --output /dev/null --write-out '%{http_code}'; }

# This is false unless nodeTokens.approval leaves the decision to others.
may_replace_nodes() {
  as_token /apis/authorization.k8s.io/v1/selfsubjectaccessreviews --header 'Content-Type: application/json' \
    --data '{"spec": {"resourceAttributes": {"group": "latchkey.dev", "resource": "joins", "verb": "update"}}}' |
    grep -q '"allowed": *true'
}

# kubeadm would wait five minutes in both cases. It reports any other trouble well enough.
check_before_joining() {
  case $(status_of "/api/v1/nodes/$name") in
  401) fail "the token in this script has expired or was revoked: get the script again, with kubectl latchkey join" ;;
  200)
    may_replace_nodes || fail "Node $name exists, and a join token may not take it over. Nothing on this machine was changed.
Give another name with --node-name. To replace that Node instead, run this against the cluster, and then this script again:
  kubectl delete node $name && kubectl delete csr -l latchkey.dev/node=$name"
    ;;
  esac
}

# denials prints a line for each denied certificate request for this name.
denials() {
  as_token "/apis/certificates.k8s.io/v1/certificatesigningrequests?pretty=true&labelSelector=latchkey.dev/node%3D$name" | awk '
    $1 == "\"uid\":" { uid = $2 }
    $1 == "\"type\":" { denied = $2 == "\"Denied\"," }
    denied && sub(/^ *"message": "/, "") { sub(/",?$/, ""); gsub(/\\"/, "\""); print uid, $0 }'
}

# kubeadm does not notice a denial, and in the end blames the kubelet.
join_unless_denied() {
  denials >"$dir/earlier"
  KUBEADM_JOIN_DRYRUN_DIR=$dir kubeadm join --config "$dir/join.yaml" "$@" &
  kubeadm=$!
  while kill -0 "$kubeadm" 2>/dev/null; do
    denial=$(denials | grep -vxF -f "$dir/earlier" | head -n 1)
    sleep 1
    # With a certificate here, it was another machine of this name that was denied.
    if [ -n "$denial" ] && sleep 2 && [ ! -e /var/lib/kubelet/pki/kubelet-client-current.pem ]; then
      fail "the kubelet was denied its certificate. ${denial#* }"
    fi
  done
  joining=$kubeadm kubeadm=
  wait "$joining"
}

# A kubelet cannot register with annotations, but it may add them to its own Node.
annotate() {
  certificate=$(sed -n 's/^ *client-certificate: *//p' /etc/kubernetes/kubelet.conf)
  printf '{"metadata": {"annotations": %s}}' "$annotations" >"$dir/annotations"
  for _ in $(seq 60); do
    if request "/api/v1/nodes/$name" --fail --output /dev/null --cert "$certificate" \
      --request PATCH --header 'Content-Type: application/merge-patch+json' --data-binary "@$dir/annotations"; then
      return
    fi
    sleep 1
  done
  fail "the machine has joined, but Node $name could not be given the group's annotations: $annotations"
}

# After a failure, kubeadm leaves the token in a file, and a kubelet that goes on using it.
clean_up() {
  status=$?
  [ -z "$kubeadm" ] || { kill "$kubeadm" && wait "$kubeadm"; } 2>/dev/null || true
  if [ "$status" -ne 0 ] && grep -qsF -f "$dir/token" /etc/kubernetes/bootstrap-kubelet.conf; then
    rm -f /etc/kubernetes/bootstrap-kubelet.conf
    systemctl stop kubelet || true
    echo 'join.sh: the token was removed from this machine. Run "kubeadm reset --force" here before you join again.' >&2
  fi
  rm -rf "$dir"
}

name=$(uname -n) cri_socket='' patches='' kubelet_args='' kubeadm='' partial=''
[ -z "$labels" ] || add_kubelet_arg "node-labels=$labels"

# Each argument is taken from the front, and those for kubeadm are put at the back.
unread=$#
while [ "$unread" -gt 0 ]; do
  argument=$1 unread=$((unread - 1))
  shift
  case $argument in
  -h | --help) usage; exit ;;
  --node-name=* | --node-ip=* | --cri-socket=* | --kubelet-arg=* | --patches=*) take_option "${argument%%=*}" "${argument#*=}" ;;
  --node-name | --node-ip | --cri-socket | --kubelet-arg | --patches)
    [ "$unread" -gt 0 ] || fail "$argument needs a value"
    take_option "$argument" "$1"
    unread=$((unread - 1))
    shift
    ;;
  --control-plane*) fail "a join token from Latchkey is for worker nodes, and cannot join a control plane" ;;
  phase | --dry-run | --dry-run=true) partial=true; set -- "$@" "$argument" ;;
  *) set -- "$@" "$argument" ;;
  esac
done
name=$(printf %s "$name" | tr '[:upper:]' '[:lower:]')
case $name in *[!a-z0-9.-]*) fail "$name cannot be a Node's name: give --node-name, with only letters, digits, - and ." ;; esac

dir=$(mktemp -d)
trap clean_up EXIT
trap 'exit 1' HUP INT TERM
write_credentials
check_before_joining
write_config
join_unless_denied "$@"
[ -z "$annotations" ] || [ -n "$partial" ] || annotate
