muster_test(pool_api LINKS muster)
muster_check_threads(pool_api)
