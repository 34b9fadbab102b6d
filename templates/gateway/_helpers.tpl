{{- /* The pods have a name of their own, so that no selector of Latchkey's picks them. */ -}}
{{- define "latchkey.gatewayPods" -}}
app.kubernetes.io/name: latchkey-gateway
{{- end -}}

{{- /*
This is empty unless the gateway is to run as pods. Deckhouse puts the bundle's
images_digests.json into the global values, and the ModuleSource's repo into the module's.
*/ -}}
{{- define "latchkey.gatewayImage" -}}
{{- $gateway := .Values.latchkey.internal.gateway }}
{{- $repo := (.Values.latchkey.registry).base }}
{{- $digest := ((((.Values.global).modulesImages).digests).latchkey).gateway }}
{{- if not $gateway.enabled }}
{{- else if not (include "latchkey.inDeckhouse" .) }}
{{- $gateway.pod.image | default "" }}
{{- else if and $repo $digest }}
{{- printf "%s/latchkey@%s" (trimAll "/" $repo) $digest }}
{{- end }}
{{- end -}}
