Import:
  - configs/tubelite/metafile.yml
  - configs/yolo_act/metafile.yml
