muster_test(trace LINKS muster_capi_linked nlohmann_json::nlohmann_json)
