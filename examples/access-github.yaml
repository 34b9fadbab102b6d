# Jobs on one repository's main branch log in as the account of access.yaml, with nothing stored.
# The settings must enable the gateway, and have an issuer named github.
apiVersion: latchkey.dev/v1alpha1
kind: Access
metadata:
  name: github
  namespace: apps
spec:
  serviceAccountName: deployer
  logins:
    - issuer: github
      claims: {repository_id: "4711", ref: refs/heads/main}
