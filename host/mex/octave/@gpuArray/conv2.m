% C = conv2 (A, B, shape) or conv2 (down, across, A, shape), where shape is optional.
function C = conv2 (varargin)
  shape = "full";
  if (ischar (varargin{end}))
    shape = varargin{end};
    varargin(end) = [];
  end
  if (! any (strcmp (shape, {"full", "same", "valid"})))
    error ("warpkit:usage", 'conv2: SHAPE must be "full", "same" or "valid"');
  elseif (any (cellfun ("ndims", varargin) > 2))
    error ("warpkit:usage", "conv2: the arrays must be vectors or matrices");
  elseif (numel (varargin) == 2)
    [A, B] = varargin{:};
  elseif (numel (varargin) == 3 && isvector (varargin{1}) && isvector (varargin{2}))
    [A, B] = deal (varargin{3}, gather (varargin{1})(:) * gather (varargin{2})(:).');
  else
    error ("warpkit:usage", "conv2: call it as conv2 (A, B, SHAPE) or conv2 (V1, V2, A, SHAPE)");
  end
  if (isempty (A) || isempty (B))
    stand_in = @(X) zeros (size (X), underlyingType (X));
    C = gpuArray (conv2 (stand_in (A), stand_in (B), shape));
    return;
  end

  % Each shape is a part of the full convolution, which is the same in either order.
  first = struct ("full", [1, 1], "same", floor (size (B) / 2) + 1, "valid", size (B)).(shape);
  count = size (A) + struct ("full", 1, "same", 0, "valid", -1).(shape) * (size (B) - 1);
  is_swapped = numel (B) > numel (A) || (numel (B) == numel (A) && ! isgpuarray (A));
  if (is_swapped)
    [A, B] = deal (B, A);
  end
  % The smaller array is the taps, which the filter takes from the host.
  taps = gather (B);
  if (! (isfloat (taps) || islogical (taps)) || iscomplex (taps) || ! all (isfinite (taps(:))))
    __warpkit__ ("refuse", "conv2 with taps that are not finite real floats");
  elseif (isa (taps, "single"))
    A = single (A);
  end
  parameters = [size(taps), full(double (taps(:).'))];
  if (is_swapped || strcmp (shape, "full"))
    C = __warpkit__ ("apply", "conv2_full", parameters, A);
  else
    C = __warpkit__ ("apply", "conv2_same", parameters, A);
    first -= floor (size (taps) / 2);
  end
  C = C(first(1) + (0:count(1) - 1), first(2) + (0:count(2) - 1));
end
