{{- $home := .Values.latchkey.internal.namespace }}
{{- $pod := .Values.latchkey.internal.gateway.pod }}
{{- $image := include "latchkey.gatewayImage" . }}
{{- if $image }}
{{- $pullSecrets := $pod.imagePullSecrets }}
{{- if and (include "latchkey.inDeckhouse" .) .Values.latchkey.registry .Values.latchkey.registry.dockercfg }}
{{- $pullSecrets = list (dict "name" "latchkey-registry") }}
---
apiVersion: v1
kind: Secret
metadata:
  name: latchkey-registry
  namespace: {{ $home | quote }}
  {{- include "latchkey.labels" . | nindent 2 }}
type: kubernetes.io/dockerconfigjson
data:
  .dockerconfigjson: {{ .Values.latchkey.registry.dockercfg | toJson }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: latchkey-gateway
  namespace: {{ $home | quote }}
  {{- include "latchkey.labels" . | nindent 2 }}
  {{- with $pod.owner }}
  # Uninstalling Latchkey must not leave a gateway that gives out tokens and learns of no revocation.
  ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: latchkey, uid: {{ toJson . }}}
  {{- end }}
spec:
  replicas: 2
  revisionHistoryLimit: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "latchkey.gatewayPods" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "latchkey.gatewayPods" . | nindent 8 }}
    spec:
      serviceAccountName: latchkey-gateway
      # This covers the sleep below, and the 10 s that a login may take.
      terminationGracePeriodSeconds: 15
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          # Counting the pods that a rollout is about to remove could leave both new ones on one node.
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "latchkey.gatewayPods" . | nindent 14 }}
      {{- with $pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with $pod.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with $pod.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      securityContext: {{ $pod.securityContext | default (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) | toJson }}
      containers:
        - name: gateway
          image: {{ toJson $image }}
          imagePullPolicy: {{ $pod.imagePullPolicy | default "IfNotPresent" | toJson }}
          command: [/latchkey-gateway]
          args: [{{ printf "--namespace=%s" $home | toJson }}, "--listen=:9651", "--metrics-listen=:9652"]
          ports:
            - {name: https, containerPort: 9651}
            - {name: http, containerPort: 9652}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            # Proxies go on sending to a pod for a moment after it was told to stop.
            preStop:
              sleep: {seconds: 4}
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: latchkey-gateway
  namespace: {{ $home | quote }}
  {{- include "latchkey.labels" . | nindent 2 }}
spec:
  selector:
    {{- include "latchkey.gatewayPods" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: 9651, appProtocol: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: latchkey-gateway
  namespace: {{ $home | quote }}
  {{- include "latchkey.labels" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "latchkey.gatewayPods" . | nindent 6 }}
{{- end }}
