"""A transformer small enough to train from scratch on one core, with a tokenizer made for one family's transcripts.

It writes whole replies in JSON, as any model must, but three things make its job far easier than reading English:

- It is shown only the lines that differ between tasks, and of each reading only its result.
- A number is one token, cut to two significant figures, and so is each stretch of text between two numbers.
- The embeddings are fixed, and those of numbers vary smoothly with their value, so it need not learn what digits mean.
"""

import json
import re

import torch
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from chemlab_gym.training.soap import Soap

FIGURES = 2
WIDTH, LAYERS, HEADS = 64, 2, 4
SURENESS_RATE = 0.05
NUMBER = r"\d+(?:\.\d+)?(?:e-\d+)?"
BEYOND_TWO_FIGURES = r"(?<![\d.])(?:0\.0*[1-9]\d\K\d+|[1-9]\.\d\K\d+|[1-9]\d+\K\.\d+)"
PAD, UNKNOWN, REPLY, END = "<pad>", "<unknown>", "<reply>", "<end>"
TEMPLATE = """\
{%- for message in messages -%}
  {%- if message.role == "assistant" -%}
    <reply>{% generation %}{{ message.content }}<end>{% endgeneration %}
  {%- else -%}
    {%- for line in message.content.splitlines() | reject("in", SAME_IN_ALL) -%}
      {{ line[:-1].rpartition(" ")[2] if line[-1:] == "}" else line }}
    {%- endfor -%}
  {%- endif -%}
{%- endfor -%}
{%- if add_generation_prompt %}<reply>{% endif -%}"""


def tiny_tokenizer(chats):
    """Its vocabulary is what the template shows of these chats."""
    lines = ({line for message in chat for line in message["content"].splitlines()} for chat in chats)
    template = TEMPLATE.replace("SAME_IN_ALL", json.dumps(sorted(set.intersection(*lines))))
    core = Tokenizer(models.WordLevel({UNKNOWN: 0}, UNKNOWN))
    core.normalizer = normalizers.Replace(Regex(BEYOND_TWO_FIGURES), "")
    core.pre_tokenizer, core.decoder = pre_tokenizers.Split(Regex(NUMBER), "isolated"), decoders.Fuse()
    texts = PreTrainedTokenizerFast(tokenizer_object=core, chat_template=template).apply_chat_template(
        chats, tokenize=False
    )
    pieces = (piece for text in texts for piece in re.split(f"{REPLY}|{END}", text))
    core.train_from_iterator(pieces, trainers.WordLevelTrainer(special_tokens=[PAD, UNKNOWN, REPLY, END]))
    return PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token=PAD, unk_token=UNKNOWN, eos_token=END, chat_template=template
    )


def tiny_model(tokenizer):
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=WIDTH,
        intermediate_size=2 * WIDTH,
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        tie_word_embeddings=True,
        rope_theta=100.0,  # the chats are short
        initializer_range=0.05,
        bos_token_id=None,
        pad_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    model = LlamaForCausalLM(config)
    words = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    model.get_input_embeddings().weight.data.copy_(torch.stack([embedding(word) for word in words]))
    return model


def tiny_optimizer(model, rate):
    """It leaves the embeddings as they are, and trains the last norm as one number, which sets how sure replies are."""
    model.get_input_embeddings().requires_grad_(False)
    sureness = model.model.norm.weight
    sureness.register_hook(lambda gradient: gradient.mean().expand_as(gradient).clone())
    return Soap([{"params": model.model.layers.parameters()}, {"params": [sureness], "lr": SURENESS_RATE}], rate)


def embedding(word):
    """For a number, waves in its logarithm and, up to about 1, in its value. For any other word, a random vector."""
    if not re.fullmatch(NUMBER, word):
        return 0.4 * torch.randn(WIDTH)
    value = torch.tensor(float(word))
    phases = torch.cat(
        [value.clamp(min=1e-4).log() * torch.logspace(-0.7, 1, 14), value.clamp(max=1.5) * torch.tensor([1, 2, 4, 8])]
    )
    waves = torch.cat([phases.sin(), phases.cos(), torch.ones(4)])
    return 0.5 * torch.nn.functional.pad(waves, (0, WIDTH - len(waves)))
