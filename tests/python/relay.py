"""A proxy in front of a gateway that breaks calls where a test says."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from tickgate.v1 import market_data_pb2 as pb


@contextmanager
def relay(gateway, fault):
    """Its address. A status code from `fault(method, response)` takes that response's place."""

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            def forward(request, context):
                call = channel.unary_stream(details.method)(request)
                context.add_callback(call.cancel)
                method = details.method.rpartition("/")[2]
                try:
                    for data in call:
                        streams = method in ("Subscribe", "GetSnapshot")
                        if streams and (
                            code := fault(method, pb.SubscribeResponse.FromString(data))
                        ):
                            context.abort(code, "broken by the relay")
                        yield data
                except grpc.RpcError as error:
                    context.abort(error.code(), error.details())

            return grpc.unary_stream_rpc_method_handler(forward)

    with gateway.channel() as channel, ThreadPoolExecutor(8) as pool:
        server = grpc.server(pool, [Handler()])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.stop(0).wait()


def has_rows(response):
    return bool(response.updates or response.columns)
