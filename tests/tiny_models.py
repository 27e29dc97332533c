"""Tiny random models of the real classes, saved as folders. They load without the network."""

import torch
import transformers as tf
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from vqabench.predictors.hugging_face.processors import without_video

_SENTENCE = (
    "yes no 1 2 3 cat dog red blue what is the how many thing color of on in a left big ? . : "
    "Answer question using single word or phrase User Assistant"
)
WORDS = _SENTENCE.split()
TEXT = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
VISION = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
}
SQUARE = {"height": 32, "width": 32}


def tokenizer(*marks, **named_marks):
    special = ["<pad>", "<s>", "</s>", "<unk>", *marks, *named_marks.values()]
    words = Tokenizer(models.WordLevel({w: n for n, w in enumerate(special + WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.add_special_tokens(special)
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=words,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        unk_token="<unk>",
        extra_special_tokens=named_marks,
    )


def template(picture):
    return (
        "<s>User : {% for part in messages[0]['content'] %}{% if part['type'] == 'image' %}"
        + picture
        + "{% else %} {{ part['text'] }}{% endif %}{% endfor %} Assistant :"
    )


def text_config(words, model_type, **changes):
    return TEXT | {"model_type": model_type, "vocab_size": len(words)} | changes


def blip():
    words = tokenizer()
    words.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    text = TEXT | {"vocab_size": len(words), "sep_token_id": 2}
    config = tf.BlipConfig(text_config=text, vision_config=VISION | {"hidden_size": 32})
    return config, {"image_processor": tf.BlipImageProcessorPil(size=SQUARE), "tokenizer": words}


def idefics3(config_class="Idefics3Config", pictures_class="Idefics3ImageProcessorPil"):
    tiles = [f"<row_{row}_col_{column}>" for row in (1, 2) for column in (1, 2)]
    words = tokenizer(
        "<fake_token_around_image>",
        "<end_of_utterance>",
        "<global-img>",
        *tiles,
        image_token="<image>",
    )
    config = getattr(tf, config_class)(
        text_config=text_config(words, "llama"),
        vision_config=VISION,
        image_token_id=words.image_token_id,
        scale_factor=2,
        pad_token_id=0,
    )
    pictures = getattr(tf, pictures_class)(
        size={"longest_edge": 64}, max_image_size={"longest_edge": 32}
    )
    return config, {
        "image_processor": pictures,
        "tokenizer": words,
        "image_seq_len": 4,
        "chat_template": template("<image>"),
    }


def smolvlm():
    return idefics3("SmolVLMConfig", "SmolVLMImageProcessorPil")


def llava(config_class="LlavaConfig", pictures_class="CLIPImageProcessorPil", **tiling):
    words = tokenizer(image_token="<image>")
    config = getattr(tf, config_class)(
        text_config=text_config(words, "llama"),
        vision_config=VISION | {"model_type": "clip_vision_model"},
        image_token_index=words.image_token_id,
        **tiling,
    )
    pictures = getattr(tf, pictures_class)(size={"shortest_edge": 32}, crop_size=SQUARE, **tiling)
    return config, {
        "image_processor": pictures,
        "tokenizer": words,
        "patch_size": 8,
        "num_additional_image_tokens": 1,
        "vision_feature_select_strategy": "default",
        "chat_template": template("<image>"),
    }


def llava_next():
    tiling = {"image_grid_pinpoints": [[32, 64], [64, 32], [64, 64]]}
    return llava("LlavaNextConfig", "LlavaNextImageProcessorPil", **tiling)


def llava_onevision():
    words = tokenizer(image_token="<image>", video_token="<video>")
    tiling = {"image_grid_pinpoints": [[32, 64], [64, 32], [64, 64]]}
    config = tf.LlavaOnevisionConfig(
        text_config=text_config(words, "qwen2"),
        vision_config=VISION | {"model_type": "siglip_vision_model", "vision_use_head": False},
        image_token_index=words.image_token_id,
        video_token_index=words.video_token_id,
        **tiling,
    )
    return config, {
        "image_processor": tf.LlavaOnevisionImageProcessorPil(size=SQUARE, **tiling),
        "tokenizer": words,
        "num_image_tokens": 16,
        "vision_feature_select_strategy": "full",
        "chat_template": template("<image>"),
    }


def internvl():
    words = tokenizer(
        start_image_token="<img>",
        end_image_token="</img>",
        context_image_token="<context>",
        video_token="<video>",
    )
    config = tf.InternVLConfig(
        text_config=text_config(words, "qwen2"),
        vision_config=VISION,
        image_token_id=words.context_image_token_id,
        image_seq_length=4,
    )
    return config, {
        "image_processor": tf.GotOcr2ImageProcessorPil(size=SQUARE, max_patches=2),
        "tokenizer": words,
        "image_seq_length": 4,
        "chat_template": template("<context>"),
    }


def qwen(config_class, vision, **rope):
    words = tokenizer(
        "<|vision_start|>",
        "<|vision_end|>",
        image_token="<|image_pad|>",
        video_token="<|video_pad|>",
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3], **rope}
    config = getattr(tf, config_class)(
        text_config=TEXT | {"vocab_size": len(words), "rope_parameters": rope},
        vision_config={"depth": 2, "num_heads": 2, "patch_size": 4} | vision,
        vision_start_token_id=4,
        vision_end_token_id=5,
        image_token_id=words.image_token_id,
        video_token_id=words.video_token_id,
    )
    pictures = tf.Qwen2VLImageProcessorPil(patch_size=4, min_pixels=256, max_pixels=1600)
    return config, {
        "image_processor": pictures,
        "tokenizer": words,
        "chat_template": template("<|vision_start|><|image_pad|><|vision_end|>"),
    }


def qwen2_vl():
    return qwen("Qwen2VLConfig", {"embed_dim": 16, "hidden_size": 32})


def qwen2_5_vl():
    vision = {"hidden_size": 16, "intermediate_size": 24, "out_hidden_size": 32}
    return qwen("Qwen2_5_VLConfig", vision | {"window_size": 16, "fullatt_block_indexes": [1]})


def qwen3_vl():
    vision = {"hidden_size": 16, "intermediate_size": 24, "out_hidden_size": 32}
    vision |= {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
    return qwen("Qwen3VLConfig", vision, mrope_interleaved=True)


def paligemma():
    words = tokenizer(image_token="<image>")
    config = tf.PaliGemmaConfig(
        text_config=text_config(words, "gemma"),
        vision_config=VISION | {"model_type": "siglip_vision_model", "vision_use_head": False},
        image_token_index=words.image_token_id,
        vocab_size=len(words),
        projection_dim=32,
        hidden_size=32,
    )
    pictures = tf.SiglipImageProcessorPil(size=SQUARE)
    pictures.image_seq_length = 16
    return config, {"image_processor": pictures, "tokenizer": words}


def gemma3(window=128):
    words = tokenizer(
        boi_token="<start_of_image>", eoi_token="<end_of_image>", image_token="<soft>"
    )
    layers = ["sliding_attention", "full_attention"]
    config = tf.Gemma3Config(
        text_config=text_config(words, "gemma3_text", sliding_window=window, layer_types=layers),
        vision_config=VISION | {"vision_use_head": False},
        mm_tokens_per_image=4,
        boi_token_index=words.boi_token_id,
        eoi_token_index=words.eoi_token_id,
        image_token_index=words.image_token_id,
    )
    return config, {
        "image_processor": tf.Gemma3ImageProcessorPil(size=SQUARE),
        "tokenizer": words,
        "image_seq_length": 4,
        "chat_template": template("<start_of_image>"),
    }


def save_tiny_model(family, folder, **options):
    config, parts = globals()[family](**options)
    torch.manual_seed(0)
    if family == "blip":
        model = tf.BlipForQuestionAnswering(config)
    else:
        config.tie_word_embeddings = config.text_config.tie_word_embeddings = False
        model = tf.AutoModelForImageTextToText.from_config(config)
    # Large weights make the replies depend on the picture, and end at various lengths.
    with torch.no_grad():
        for weights in model.parameters():
            if weights.dim() > 1:
                weights.normal_(std=1.5 * weights[0].numel() ** -0.5)
    words = parts["tokenizer"]
    model.generation_config.update(eos_token_id=[2, *words.convert_tokens_to_ids(["?", "."])])
    model.save_pretrained(folder)
    processor_class = tf.PROCESSOR_MAPPING[type(config)]
    if "video_processor" in processor_class.get_attributes():
        processor_class, parts["video_processor"] = without_video(processor_class), None
    processor_class(**parts).save_pretrained(folder)
    return folder
