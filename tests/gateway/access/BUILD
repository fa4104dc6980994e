load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "access_test",
    size = "small",
    srcs = ["access_test.cc"],
    deps = [
        "//base:files",
        "//base:values",
        "//gateway/access",
        "//gateway/access:grpc_credentials",
        "//gateway/access:jwt",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
