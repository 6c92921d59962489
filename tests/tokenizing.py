"""Real chat templates, which TRL ships, on a tokenizer that needs no download."""

import re


def byte_tokenizer(template="qwen3"):
    """Each byte is a token, and so is each of the template's own special tokens."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast
    from trl import chat_template_utils

    text = getattr(chat_template_utils, f"{template}_chat_template")
    core = Tokenizer(models.BPE({byte: n for n, byte in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<|begin_of_text|>",
        eos_token="<|im_end|>" if "<|im_end|>" in text else "<|eot_id|>",
        pad_token="<|endoftext|>",
        chat_template=text,
    )
    tokenizer.add_tokens(sorted(set(re.findall(r"<\|\w+\|>", text))), special_tokens=True)
    return tokenizer


def small_model(tokenizer, reply_to=None):
    """An untrained one. With `reply_to`, which takes the text of a chat, its sampling is scripted."""
    import torch
    from transformers import Qwen3Config, Qwen3ForCausalLM

    class Scripted(Qwen3ForCausalLM):
        def generate(self, input_ids, **options):
            replies = [reply_to(chat.replace(tokenizer.pad_token, "")) for chat in tokenizer.batch_decode(input_ids)]
            new = tokenizer(replies, padding=True, padding_side="right", return_tensors="pt")["input_ids"]
            return torch.cat([input_ids, new], dim=1)

    sizes = dict.fromkeys(["hidden_size", "intermediate_size", "head_dim"], 8)
    sizes |= dict.fromkeys(["num_hidden_layers", "num_attention_heads", "num_key_value_heads"], 1)
    return (Scripted if reply_to else Qwen3ForCausalLM)(Qwen3Config(vocab_size=len(tokenizer), **sizes))


ON_THE_CPU = {"logging_steps": 1, "report_to": "none", "save_strategy": "no", "use_cpu": True, "bf16": False}
