load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "access_test",
    size = "small",
    srcs = ["access_test.cc"],
    deps = [
        "//gateway/access",
        "//gateway/access:grpc_credentials",
        "//gateway/config:values",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
