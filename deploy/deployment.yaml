# Generated from chart/templates/deployment.yaml by make generate. DO NOT EDIT.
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
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: latchkey
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: latchkey
          image: "latchkey:v0.2.0"
          imagePullPolicy: IfNotPresent
          args: [run, --leader-elect, "--listen=:9650", "--namespace=$(NAMESPACE)", "--log-level=info"]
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
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 256Mi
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
---
# GKE admits a pod of this class only in a namespace that has a quota for it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: latchkey
  namespace: latchkey
spec:
  hard:
    pods: "1k"
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: ["system-cluster-critical"]}
