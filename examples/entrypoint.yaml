apiVersion: v1
kind: Secret
metadata:
  name: vendor
  namespace: latchkey
  labels:
    latchkey.dev/registration-entrypoint: "true"
stringData:
  regCode: EXAMPLE-0000-0000
  registrationUrl: https://vendor.example.com
