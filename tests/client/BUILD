load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "client_test",
    size = "small",
    srcs = ["client_test.cc"],
    deps = [
        "//base:mutex",
        "//client",
        "//proto:services",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:gtest",
        "@conda//:protobuf",
    ],
)
