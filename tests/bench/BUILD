load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "bench_test",
    size = "small",
    srcs = ["checks_test.cc"],
    deps = [
        "//bench/tools:common",
        "@conda//:gtest",
    ],
)
