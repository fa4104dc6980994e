# A StatefulSet keeps each pod's checkpoints and history cache, and its host name, from which a
# replica names its consumer group.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tickgate
spec:
  replicas: 2
  serviceName: tickgate-pods
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: tickgate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tickgate
      # The alerts find the gateways under whatever job these annotations give them.
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      # These would be TICKGATE_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tickgate
      # Earlier manifests kept a member's state in the replica's folder. This moves it to its own.
      initContainers:
        - name: move-state
          image: tickgate
          workingDir: /var/lib/tickgate
          command:
            - sh
            - -ec
            - |
              [ -e state/LABEL ] || exit 0
              group=$(sed -n 's/^checkpoints of the gateway group //p' state/LABEL)
              [ -z "$group" ] || mv --no-target-directory --backup=numbered state "group-$group"
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/tickgate}
      containers:
        - name: tickgate
          image: tickgate
          args:
            - serve
            - --config=/etc/tickgate/config/tickgate.yaml
            - --state-dir=/var/lib/tickgate/state
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 9464}
          # Liveness does not depend on Kafka, so an outage there restarts nothing.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          # No CPU limit, as throttling shows in every client's latency. The memory limit is above
          # the budget that the gateway logs at start: about 3.2 GiB, with the history cache.
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/tickgate/config, readOnly: true}
            - {name: tls, mountPath: /etc/tickgate/tls, readOnly: true}
            - {name: access, mountPath: /etc/tickgate/access, readOnly: true}
            - {name: state, mountPath: /var/lib/tickgate}
      volumes:
        - name: config
          configMap: {name: tickgate-config}
        - name: tls
          secret: {secretName: tickgate-tls}
        - name: access
          secret: {secretName: tickgate-access}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # Raise it together with history_bytes in tickgate.yaml.
          requests: {storage: 10Gi}
