version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  except:
    - SERVICE_SUFFIX # The service is called MarketData.
  ignore:
    - proto/grpc # Its names are gRPC's.
