apiVersion: v2
name: latchkey
description: Issues, rotates and revokes the credentials with which things outside a cluster get in.
type: application
version: 0.2.0
appVersion: v0.2.0
kubeVersion: ">= 1.31.0-0"
home: https://github.com/latchkey-dev/latchkey
