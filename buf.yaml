version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  except:
    - SERVICE_SUFFIX # The service is called MarketData.
    - RPC_REQUEST_RESPONSE_UNIQUE # Members pass responses on as they are.
  ignore:
    - proto/grpc # Its names are gRPC's.
