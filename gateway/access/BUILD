load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//cli:__subpackages__",
    "//gateway:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "access",
    srcs = [
        "authenticator.cc",
        "principal.cc",
        "tokens_file.cc",
    ],
    hdrs = [
        "authenticator.h",
        "principal.h",
        "tokens_file.h",
    ],
    deps = [
        "//base:files",
        "//base:mutex",
        "//base:text",
        "//base:values",
        "//base:yaml",
        "//gateway/config:options",
        "//gateway/config:topic_patterns",
        "//kafka",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "grpc_credentials",
    srcs = [
        "certificates.cc",
        "certificates.h",
        "exposure.cc",
        "grpc_credentials.cc",
    ],
    hdrs = ["grpc_credentials.h"],
    deps = [
        ":access",
        "//base:files",
        "//base:text",
        "//base:values",
        "//gateway/config:options",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:openssl",
    ],
)
