"""YOLO-Act: a detector for each phase of an action, and their fusion."""

from mmstad.models.keyframes.heatmap_detector import HeatmapDetector
from mmstad.models.keyframes.mmdet_detector import MMDetDetector
from mmstad.models.keyframes.recognizer import KeyframeFusionRecognizer
from mmstad.models.keyframes.ultralytics_detector import UltralyticsDetector

__all__ = ['HeatmapDetector', 'KeyframeFusionRecognizer', 'MMDetDetector', 'UltralyticsDetector']
