load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "engine_test",
    size = "small",
    srcs = ["engine_test.cc"],
    deps = [
        "//gateway/grpc:engine",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:gtest",
    ],
)
