# Four YOLOv8-s, as in the paper. Set `weights` to your yolov8s.pt to start from COCO.
_base_ = ['ucf24.py']

model = dict(
    shared=False,
    detector=dict(_delete_=True, type='UltralyticsDetector', architecture='yolov8s', weights=None),
)
