# Four of MMDetection's RTMDet-tiny. They need tools/build_mmcv.sh.
_base_ = ['ucf24.py']

rtmdet = __import__('mmstad').mmdet_model('rtmdet/rtmdet_tiny_8xb32-300e_coco.py')
# To start from COCO, add init_cfg=dict(type='Pretrained', checkpoint=YOUR_FILE) to `rtmdet`.
rtmdet['backbone'].update(init_cfg=None)
model = dict(shared=False, detector=dict(_delete_=True, type='MMDetDetector', model=rtmdet))
