load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "serving",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//dispatch",
        "//gateway/access",
        "//gateway/access:grpc_credentials",
        "//gateway/columns",
        "//gateway/config:options",
        "//gateway/group",
        "//gateway/ingest",
        "//base:threads",
        "//proto:health_messages",
        "//proto:relay_services",
        "//proto:services",
        "@conda//:absl",
        "@conda//:grpc_reflection",
    ],
)
