load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//gateway:__subpackages__",
    "//tests:__subpackages__",
])

genrule(
    name = "assets_source",
    srcs = glob(["page/*"]),
    outs = ["assets.cc"],
    cmd = "$(location embed.sh) $(SRCS) >$@",
    tools = ["embed.sh"],
)

cc_library(
    name = "ops",
    srcs = [
        "assets.cc",
        "history.cc",
        "http_listener.cc",
        "http_server.cc",
        "metrics.cc",
        "process_usage.cc",
        "status_view.cc",
    ],
    hdrs = [
        "assets.h",
        "history.h",
        "http_listener.h",
        "http_server.h",
        "metrics.h",
        "process_usage.h",
        "status_view.h",
    ],
    deps = [
        "//base:clock",
        "//base:mutex",
        "//base:values",
        "//gateway/access",
        "//gateway/config:options",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:httplib",
        "@conda//:prometheus",
    ],
)
