brokers: kafka:9092

listen: 0.0.0.0:50051
http_listen: 0.0.0.0:9464
tls_cert: /etc/tickgate/tls/tls.crt
tls_key: /etc/tickgate/tls/tls.key
tokens: /etc/tickgate/access/tokens

# The pod's volume must hold this, the checkpoints, and 1 GiB that the cache leaves free.
history_bytes: 6GiB

# The default goes by the node's cores, not by the pod's share of them.
shards: 2
log_format: json

# For an audit log on standard output, apart from the log on standard error:
# audit_log: "-"
