load("//bazel:proto.bzl", "proto_messages", "proto_services")

# kafka/ and state/ know nothing of markets.
package(default_visibility = [
    "//bench:__subpackages__",
    "//cli:__subpackages__",
    "//client:__pkg__",
    "//gateway:__subpackages__",
    "//tests:__subpackages__",
])

proto_messages(
    name = "messages",
    src = "tickgate/v1/market_data.proto",
    visibility = [
        "//bench:__subpackages__",
        "//cli:__subpackages__",
        "//client:__pkg__",
        "//dispatch:__subpackages__",
        "//gateway:__subpackages__",
        "//market:__subpackages__",
        "//tests:__subpackages__",
    ],
)

proto_services(
    name = "services",
    src = "tickgate/v1/market_data.proto",
    deps = [":messages"],
)

proto_messages(
    name = "relay_messages",
    src = "tickgate/internal/v1/relay.proto",
    deps = [":messages"],
)

proto_services(
    name = "relay_services",
    src = "tickgate/internal/v1/relay.proto",
    deps = [":relay_messages"],
)

proto_messages(
    name = "history_messages",
    src = "tickgate/internal/v1/history.proto",
)

proto_messages(
    name = "health_messages",
    src = "grpc/health/v1/health.proto",
    alwayslink = True,
)
