#!/usr/bin/env bash
# Installs kubernetes (a control plane's programs) or prometheus in DIR/bin, unless
# it is there already. The first comes from conda-forge where micromamba is present,
# the second from the distribution where apt is. Otherwise both come from their makers.
set -euo pipefail

what=${1:?usage: install.sh kubernetes|prometheus DIR}
dir=${2:?usage: install.sh kubernetes|prometheus DIR}
kubernetes=${KUBERNETES_VERSION:-1.34.3}
etcd=3.6.5
prometheus=3.5.0
kubernetes_releases=${KUBERNETES_RELEASES:-https://dl.k8s.io/release}
etcd_releases=${ETCD_RELEASES:-https://github.com/etcd-io/etcd/releases/download}
prometheus_releases=${PROMETHEUS_RELEASES:-https://github.com/prometheus/prometheus/releases/download}

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

# fetch URL FILE SHA256
fetch() {
  curl -fsSL --retry 2 -o "$2" "$1"
  echo "$3  $2" | sha256sum --check --status || fail "$1 does not match its published checksum"
}

# unpack RELEASE_URL CHECKSUMS ARCHIVE PROGRAM...
unpack() {
  local release=$1 checksums=$2 archive=$3 sum
  shift 3
  sum=$(curl -fsSL --retry 2 "$release/$checksums" | awk -v file="$archive.tar.gz" '$2 == file { print $1 }')
  fetch "$release/$archive.tar.gz" "$staging/archive" "$sum"
  tar -xzf "$staging/archive" -C "$staging/bin" --no-same-owner --strip-components=1 "${@/#/$archive/}"
}

kubernetes_from_makers() {
  local program url sum
  for program in kube-apiserver kube-controller-manager kubeadm kubectl kubelet; do
    url=$kubernetes_releases/v$kubernetes/bin/linux/$arch/$program
    sum=$(curl -fsSL --retry 2 "$url.sha256")
    fetch "$url" "$staging/bin/$program" "$sum"
  done
  unpack "$etcd_releases/v$etcd" SHA256SUMS "etcd-v$etcd-linux-$arch" etcd
}

# This needs no root, and installs nothing on the machine.
prometheus_from_debian() (
  cd "$staging"
  mkdir -p lists/partial
  apt=(apt-get -qq -o "Dir::State::Lists=$staging/lists" -o "Dir::Cache=$staging" -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" download prometheus
  # From Debian 13 on, promtool is a package of its own.
  "${apt[@]}" download promtool 2>/dev/null || true
  for package in ./*.deb; do dpkg-deb --extract "$package" root; done
  mv root/usr/bin/prometheus root/usr/bin/promtool bin/
)

stamp=$dir/$what-${!what}
[[ -e $stamp ]] && exit
[[ $(uname -s) == Linux ]] || fail "kube-apiserver and kubelet are released for Linux only"
echo "Installing $what in $dir" >&2
arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
mkdir "$staging/bin"

if [[ $what == prometheus ]] && command -v apt-get >/dev/null; then
  prometheus_from_debian
elif [[ $what == prometheus ]]; then
  unpack "$prometheus_releases/v$prometheus" sha256sums.txt "prometheus-$prometheus.linux-$arch" prometheus promtool
elif command -v micromamba >/dev/null; then
  micromamba create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge \
    "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" etcd >&2
else
  kubernetes_from_makers
fi

mkdir -p "$dir/bin"
find "$staging/bin" -type f -exec install -m 755 -t "$dir/bin" {} +
rm -f "$dir/$what"-*
touch "$stamp"
