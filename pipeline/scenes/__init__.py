"""Labels grasps in scenes, and writes them as sets, for `hardgrasp scenes` and for `improve`."""
