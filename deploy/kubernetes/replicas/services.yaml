# For clients: any pod that is ready.
apiVersion: v1
kind: Service
metadata:
  name: tickgate
spec:
  selector:
    app.kubernetes.io/name: tickgate
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
# A name for each pod, ready or not, for Prometheus and for the members of a group.
apiVersion: v1
kind: Service
metadata:
  name: tickgate-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: tickgate
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: http, port: 9464, targetPort: http}
