#!/usr/bin/env bash
# Installs a group of programs in DIR/bin, unless it is there already. kubernetes (a control plane's
# programs) and helm come from conda-forge where micromamba is present, and prometheus from the
# distribution where apt is. Otherwise they come from their makers. containerd needs apt.
set -euo pipefail

what=${1:?usage: install.sh kubernetes|helm|prometheus|containerd DIR}
dir=${2:?the directory to install in}
kubernetes=${KUBERNETES_VERSION:-1.34.3}
etcd=3.6.5
helm=${HELM_VERSION:-3.19.0}
prometheus=3.5.0
# shellcheck disable=SC2034 # The stamp has this in place of a version.
containerd=debian
kubernetes_releases=${KUBERNETES_RELEASES:-https://dl.k8s.io/release}
etcd_releases=${ETCD_RELEASES:-https://github.com/etcd-io/etcd/releases/download}
helm_releases=${HELM_RELEASES:-https://get.helm.sh}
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
  for program in kube-apiserver kube-controller-manager kube-scheduler kubeadm kubectl kubelet; do
    url=$kubernetes_releases/v$kubernetes/bin/linux/$arch/$program
    sum=$(curl -fsSL --retry 2 "$url.sha256")
    fetch "$url" "$staging/bin/$program" "$sum"
  done
  unpack "$etcd_releases/v$etcd" SHA256SUMS "etcd-v$etcd-linux-$arch" etcd
}

helm_from_makers() {
  local url=$helm_releases/helm-v$helm-linux-$arch.tar.gz
  fetch "$url" "$staging/archive" "$(curl -fsSL --retry 2 "$url.sha256")"
  tar -xzf "$staging/archive" -C "$staging/bin" --no-same-owner --strip-components=1 "linux-$arch/helm"
}

# from_debian PATTERN unpacks the packages into $staging/root. It needs no root, and installs nothing on the machine.
from_debian() (
  cd "$staging"
  mkdir -p lists/partial
  apt=(apt-get -qq -o "Dir::State::Lists=$staging/lists" -o "Dir::Cache=$staging" -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" download "?name(\"^($1)$\")"
  for package in ./*.deb; do dpkg-deb --extract "$package" root; done
)

from_conda() {
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" >&2
}

stamp=$dir/$what-${!what}
[[ -e $stamp ]] && exit
[[ $(uname -s) == Linux ]] || fail "kube-apiserver and kubelet are released for Linux only"
echo "Installing $what in $dir" >&2
arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
mkdir "$staging/bin"

has() { command -v "$1" >/dev/null; }

if [[ $what == containerd ]]; then
  from_debian 'containerd|runc|containernetworking-plugins'
  mv "$staging"/root/usr/{bin/{containerd,containerd-shim-runc-v2,ctr},sbin/runc,lib/cni/{ptp,host-local,loopback}} "$staging/bin"
elif [[ $what == prometheus ]] && has apt-get; then
  # From Debian 13 on, promtool is a package of its own.
  from_debian 'prometheus|promtool'
  mv "$staging"/root/usr/bin/{prometheus,promtool} "$staging/bin"
elif [[ $what == prometheus ]]; then
  unpack "$prometheus_releases/v$prometheus" sha256sums.txt "prometheus-$prometheus.linux-$arch" prometheus promtool
elif [[ $what == helm ]] && has micromamba; then
  from_conda "$staging/helm" "kubernetes-helm=$helm"
  cp "$staging/helm/bin/helm" "$staging/bin"
elif [[ $what == helm ]]; then
  helm_from_makers
elif has micromamba; then
  from_conda "$dir" "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" etcd
else
  kubernetes_from_makers
fi

mkdir -p "$dir/bin"
find "$staging/bin" -type f -exec install -m 755 -t "$dir/bin" {} +
rm -f "$dir/$what"-*
touch "$stamp"
