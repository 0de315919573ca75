# The certificate must be valid for the name that clients call, such as aspectual.default.svc.
#   kubectl create secret generic aspectual --from-file=token
#   kubectl create secret tls aspectual-tls --cert=server.pem --key=server.key
#   aspectual extract books/ -o out.jsonl --server aspectual.default.svc --token-file token --tls-ca ca.pem
# For a GPU, use the CUDA image and add `nvidia.com/gpu: 1` to the limits.
apiVersion: apps/v1
kind: Deployment
metadata: { name: aspectual }
spec:
  replicas: 2
  selector: { matchLabels: { app: aspectual } }
  template:
    metadata: { labels: { app: aspectual } }
    spec:
      enableServiceLinks: false # they would set ASPECTUAL_PORT to a URL
      terminationGracePeriodSeconds: 70
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: aspectual
          image: aspectual:cpu
          env:
            - { name: ASPECTUAL_METRICS_HOST, value: 0.0.0.0 }
            - { name: ASPECTUAL_TLS_CERT, value: /tls/tls.crt }
            - { name: ASPECTUAL_TLS_KEY, value: /tls/tls.key }
            - name: ASPECTUAL_TOKEN
              valueFrom: { secretKeyRef: { name: aspectual, key: token } }
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: metrics, containerPort: 9464 }
          # Kubernetes' gRPC probe cannot speak TLS, so the probes ask the metrics port.
          startupProbe: { httpGet: { path: /ready, port: metrics }, periodSeconds: 5, failureThreshold: 120 }
          readinessProbe: { httpGet: { path: /ready, port: metrics }, timeoutSeconds: 5 }
          livenessProbe: { httpGet: { path: /ready, port: metrics }, timeoutSeconds: 5, failureThreshold: 12 }
          resources:
            requests: { cpu: "4", memory: 2Gi }
            limits: { cpu: "4", memory: 4Gi } # the first start converts the model
          volumeMounts:
            - { name: models, mountPath: /models }
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - { name: models, emptyDir: {} }
        - { name: tls, secret: { secretName: aspectual-tls, defaultMode: 288 } } # 0440
---
# Headless, so that the name gives every pod's address and the client balances over them.
apiVersion: v1
kind: Service
metadata: { name: aspectual }
spec:
  clusterIP: None
  selector: { app: aspectual }
  ports: [{ name: grpc, port: 50051 }]
