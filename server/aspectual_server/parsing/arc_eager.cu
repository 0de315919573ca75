// Greedy decoding for spaCy's non-monotonic arc-eager parser. One warp parses one sentence.
// `parser_kernel.py` also compiles this as C++, with one thread, to test it without a GPU.

enum MoveType { SHIFT, REDUCE, LEFT_ARC, RIGHT_ARC, BREAK };
const int CONTEXT_SIZE = 8;
const int NO_WORD = -1;

// One slot per word. `stack` and `rebuffer` are indexed by depth, the other fields by word.
struct Slot {
  short stack, rebuffer, last_left_child, last_right_child, previous_sibling;
  char is_unshiftable, is_sentence_start;
};

extern "C" __global__ void parse_sentences(
    const float* partial_scores,  // (word_count, CONTEXT_SIZE, 2, move_count)
    const float* padding_scores,  // (CONTEXT_SIZE, 2, move_count), used for NO_WORD
    const float* bias,            // (2, move_count)
    const int* move_types,        // (move_count)
    const int* sentence_offsets,  // (sentence_count + 1), in words
    int move_count,
    Slot* slots,                  // (word_count), scratch
    short* heads,                 // (word_count), index within the sentence, or NO_WORD for a root
    short* arc_moves,             // (word_count), the move that attached the word
    short* trace,                 // (word_count * trace_ratio, CONTEXT_SIZE + 1), for training
    int trace_ratio) {
  const int offset = sentence_offsets[blockIdx.x];
  const int length = sentence_offsets[blockIdx.x + 1] - offset;
  const int row_size = 2 * move_count;
  slots += offset, heads += offset, arc_moves += offset;
  for (int word = threadIdx.x; word < length; word += blockDim.x) {
    slots[word] = Slot{0, 0, NO_WORD, NO_WORD, NO_WORD, 0, 0};
    heads[word] = arc_moves[word] = NO_WORD;
  }
  int stack_depth = 0, rebuffer_depth = 0, next_word = 0;

  for (int step = 0;; step++) {
    __syncwarp();
    const int buffer_length = length - next_word + rebuffer_depth;
    if (stack_depth == 0 && buffer_length == 0) break;
    auto get_stack = [&](int i) {
      return i < stack_depth ? (int)slots[stack_depth - 1 - i].stack : NO_WORD;
    };
    auto get_buffer = [&](int i) {
      if (i >= buffer_length) return NO_WORD;
      return i < rebuffer_depth ? (int)slots[rebuffer_depth - 1 - i].rebuffer
                                : next_word + i - rebuffer_depth;
    };
    const int b0 = get_buffer(0), b1 = get_buffer(1), s0 = get_stack(0);
    const int context[CONTEXT_SIZE] = {
        b0, b1, s0, get_stack(1), get_stack(2),
        b0 == NO_WORD ? NO_WORD : slots[b0].last_left_child,
        s0 == NO_WORD ? NO_WORD : slots[s0].last_left_child,
        s0 == NO_WORD ? NO_WORD : slots[s0].last_right_child};

    const bool can_attach = s0 != NO_WORD && b0 != NO_WORD && !slots[b0].is_sentence_start;
    const bool can_shift = s0 == NO_WORD || (can_attach && b1 != NO_WORD && !slots[b0].is_unshiftable);
    const bool can_break = b1 != NO_WORD && b1 == b0 + 1 && !slots[b1].is_sentence_start;
    const int valid_types = can_shift << SHIFT | (s0 != NO_WORD) << REDUCE |
                            can_attach << LEFT_ARC | can_attach << RIGHT_ARC | can_break << BREAK;

    // Each thread scores some of the moves. The lowest index wins a tie, as in spaCy.
    float best_score = -3e38f;
    int best_move = move_count;
    for (int move = threadIdx.x; move < move_count; move += blockDim.x) {
      if (!(valid_types >> move_types[move] & 1)) continue;
      float first = bias[move], second = bias[move_count + move];
      for (int i = 0; i < CONTEXT_SIZE; i++) {
        const float* row = context[i] == NO_WORD
            ? padding_scores + i * row_size
            : partial_scores + ((long long)(offset + context[i]) * CONTEXT_SIZE + i) * row_size;
        first += row[move], second += row[move_count + move];
      }
      const float score = first > second ? first : second;  // maxout
      if (best_move == move_count || score > best_score) best_score = score, best_move = move;
    }
    for (int distance = blockDim.x / 2; distance > 0; distance /= 2) {
      const float score = __shfl_xor_sync(~0u, best_score, distance);
      const int move = __shfl_xor_sync(~0u, best_move, distance);
      const bool is_better = score > best_score || (!(score < best_score) && move < best_move);
      if (move < move_count && (best_move == move_count || is_better))
        best_score = score, best_move = move;
    }
    best_move = __shfl_sync(~0u, best_move, 0);  // the threads must agree even on scores of NaN

    const int type = move_types[best_move];
    const bool pushes = type == SHIFT || type == RIGHT_ARC;
    const bool unshifts = type == REDUCE && heads[s0] == NO_WORD && stack_depth > 1;
    __syncwarp();
    if (threadIdx.x == 0) {
      if (step < length * trace_ratio) {
        short* entry = trace + ((long long)offset * trace_ratio + step) * (CONTEXT_SIZE + 1);
        for (int i = 0; i < CONTEXT_SIZE; i++) entry[i] = context[i];
        entry[CONTEXT_SIZE] = valid_types;
      }
      if (type == LEFT_ARC) {
        if (heads[s0] != NO_WORD) slots[heads[s0]].last_right_child = slots[s0].previous_sibling;
        heads[s0] = b0, arc_moves[s0] = best_move;
        slots[b0].last_left_child = s0, slots[b0].is_unshiftable = 0;
      } else if (type == RIGHT_ARC) {
        heads[b0] = s0, arc_moves[b0] = best_move;
        slots[b0].previous_sibling = slots[s0].last_right_child, slots[s0].last_right_child = b0;
      } else if (type == BREAK) {
        slots[b1].is_sentence_start = 1;
      }
      if (unshifts) slots[s0].is_unshiftable = 1, slots[rebuffer_depth].rebuffer = s0;
      if (pushes) slots[stack_depth].stack = b0;
    }
    if (pushes) rebuffer_depth ? rebuffer_depth-- : next_word++;
    stack_depth += pushes - (type == LEFT_ARC || type == REDUCE);
    rebuffer_depth += unshifts;
  }
}
