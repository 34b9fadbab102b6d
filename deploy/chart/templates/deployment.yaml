{{- $namespace := include "latchkey.namespace" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: latchkey
  namespace: {{ $namespace }}
  labels:
    app.kubernetes.io/name: latchkey
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      app.kubernetes.io/name: latchkey
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/name" "latchkey") (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: latchkey
      {{- range $field := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: latchkey
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: latchkey
          image: {{ include "latchkey.image" . | toJson }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --leader-elect, "--listen=:9650", "--namespace=$(NAMESPACE)", "--log-level={{ .Values.logLevel }}"]
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
            - name: HOME
              value: /tmp
          ports:
            - name: http
              containerPort: 9650
          # Starting takes over a second of CPU, which is half a minute or more on a node that gives no more than the request.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: latchkey
  namespace: {{ $namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: latchkey
{{- if hasPrefix "system-" (.Values.priorityClassName | default "") }}
---
# GKE admits a pod of this class only in a namespace that has a quota for it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: latchkey
  namespace: {{ $namespace }}
spec:
  hard:
    pods: "1k"
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ toJson .Values.priorityClassName }}]}
{{- end }}
