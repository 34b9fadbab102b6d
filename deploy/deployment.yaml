apiVersion: apps/v1
kind: Deployment
metadata:
  name: latchkey
  namespace: latchkey
  labels:
    app.kubernetes.io/name: latchkey
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: latchkey
  template:
    metadata:
      labels:
        app.kubernetes.io/name: latchkey
    spec:
      serviceAccountName: latchkey
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: latchkey
      containers:
        - name: latchkey
          image: latchkey
          args: [run, --leader-elect, "--listen=:9650", "--namespace=$(NAMESPACE)"]
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: HOME
              value: /tmp
          ports:
            - name: http
              containerPort: 9650
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 1Gi}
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
  namespace: latchkey
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: latchkey
