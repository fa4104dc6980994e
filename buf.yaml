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
breaking:
  use:
    - WIRE_JSON
    # WIRE_JSON alone lets a whole RPC or service go.
    - RPC_NO_DELETE
    - PACKAGE_SERVICE_NO_DELETE
