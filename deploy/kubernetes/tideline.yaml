# A group of two members. Set the image, the brokers, the name and the pipeline, and make the Secret: docs/deploy.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tideline
data:
  pipeline.sql: |
    CREATE FLOW orders_cdc AS AUTO CDC INTO orders FROM STREAM(shop.public.orders) STORED AS SCD TYPE 2;
---
apiVersion: v1
kind: Service
metadata:
  name: tideline
  labels:
    app.kubernetes.io/name: tideline
spec:
  clusterIP: None
  # A member that is not ready is the one to look at.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: tideline
  ports:
    - name: http
      port: 8080
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tideline
spec:
  serviceName: tideline
  replicas: 2
  # One member that restores for long must not keep the others from starting.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: tideline
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tideline
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: tideline
          image: registry.example.com/tideline:0.1.0
          args: [run, /etc/tideline/pipeline.sql]
          env:
            - name: TIDELINE_BROKERS
              value: kafka:9092
            - name: TIDELINE_NAME
              value: shop
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            # After a crash, a pod that is back within the session has its shards again, and no others move.
            - name: TIDELINE_X
              value: |
                group.instance.id=$(POD_NAME)
                session.timeout.ms=30000
            - name: TIDELINE_F
              value: /etc/tideline/kafka.conf
            - name: TIDELINE_STATE
              value: /var/lib/tideline/state
            - name: TIDELINE_THREADS
              value: "2"
            - name: TIDELINE_MEMORY
              value: 1G
            - name: TIDELINE_LOG_FORMAT
              value: json
            - name: TIDELINE_HTTP
              value: 0.0.0.0:8080
            - name: TIDELINE_HTTP_TOKEN
              valueFrom:
                secretKeyRef:
                  name: tideline
                  key: http-token
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Half as much again as TIDELINE_MEMORY, for the page cache and for a burst of large fetches.
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: settings, mountPath: /etc/tideline, readOnly: true}
            - {name: state, mountPath: /var/lib/tideline}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          projected:
            sources:
              - configMap: {name: tideline}
              - secret:
                  name: tideline
                  items: [{key: kafka.conf, path: kafka.conf}]
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
