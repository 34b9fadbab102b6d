apiVersion: v2
name: latchkey
description: Issues, rotates and revokes the credentials with which things outside a cluster get in.
version: 0.2.0
