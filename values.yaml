# The settings and their defaults are in openapi/config-values.yaml.
latchkey:
  internal: {}
