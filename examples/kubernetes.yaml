# Containers of one pod share a network namespace. A sidecar (Kubernetes 1.29 or later) is
# ready before the application starts, and is stopped only after it.
apiVersion: v1
kind: Pod
metadata:
  name: profiled-app
spec:
  securityContext:
    fsGroup: 10001
  initContainers:
    - name: profiler
      image: gatord-py
      imagePullPolicy: IfNotPresent
      restartPolicy: Always
      args: [serve, --timeline, --max-size, 1GB, --rotate, --log-format, json]
      startupProbe:
        exec:
          command: [gatord-py, health]
        periodSeconds: 1
        timeoutSeconds: 5
        failureThreshold: 30
      volumeMounts:
        - name: captures
          mountPath: /captures
  containers:
    - name: app
      image: my-armnn-app
  volumes:
    - name: captures
      emptyDir: {}
