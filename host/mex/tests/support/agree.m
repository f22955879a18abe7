% agree (f, args, ulps)
%
% Asserts that f gives the same for gpuArrays as for the arrays in `args`: all of them on the device,
% and then each alone. Classes, sides and NaN must be equal, and values within `ulps` times eps of
% each one's size, or of `scale` where that is given.
function agree (f, args, ulps = 0, scale = [], count = 1)
  [wanted{1:count}] = f (args{:});
  choices = true (1, numel (args));
  if (numel (args) > 1)
    choices = [choices; eye(numel (args)) == 1];
  end
  for choice = choices'
    given = args;
    given(choice) = cellfun (@gpuArray, args(choice), "UniformOutput", false);
    try
      [got{1:count}] = f (given{:});
      for i = 1:count
        compare (got{i}, wanted{i}, ulps, scale);
      end
    catch failure
      kinds = cellfun (@(x) [class(x), mat2str(size (x))], args, "UniformOutput", false);
      error ("%s of %s: %s", func2str (f), strjoin (kinds, ", "), failure.message);
    end
  end
end

function compare (got, wanted, ulps, scale)
  assert (class (got), "gpuArray");
  if (! (size_equal (got, wanted) && strcmp (underlyingType (got), class (wanted))))
    error ("%s%s is not %s%s", underlyingType (got), mat2str (size (got)), class (wanted),
           mat2str (size (wanted)));
  end
  got = gather (got);
  assert (size_equal (got, wanted) && strcmp (class (got), class (wanted)));
  is_right = got == wanted | (isnan (got) & isnan (wanted));
  if (ulps > 0 && isfloat (wanted))
    if (isempty (scale))
      scale = abs (wanted);
    end
    is_right |= isfinite (wanted) & abs (got - wanted) <= ulps * eps (class (wanted)) * scale;
  end
  place = find (! is_right, 1);
  if (! isempty (place))
    error ("element %d is %.17g, not %.17g", place, got(place), wanted(place));
  end
end
