load("@rules_cc//cc:defs.bzl", "cc_library")

# Other projects build this, so it uses little of ours. CMakeLists.txt lists the same sources.
cc_library(
    name = "client",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//base:files",
        "//base:mutex",
        "//base:values",
        "//proto:messages",
        "//proto:services",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:protobuf",
        "@conda//:zlib",
    ],
)
