% Tests of gpuNormalize, for Octave's `test`. .ci/steps/octave runs them.

%!function check (A, varargin)
%!  [B, mu, sigma] = gpuNormalize (A, varargin{:});
%!  assert ({class(B), class(mu), class(sigma)}, repmat ({class(A)}, 1, 3));
%!  wide = full (double (A));
%!  if (isempty (varargin))
%!    m = mean (wide(:));
%!    s = std (wide(:));
%!  else
%!    m = mean (wide, varargin{1});
%!    s = std (wide, 0, varargin{1});
%!  end
%!  % Octave's own sums are plain ones, which limits the comparison in double.
%!  bound = max (double (eps (class (A))), 1e-13);
%!  assert (double (mu), m, -bound);
%!  assert (double (sigma), s, -bound);
%!  assert (double (B), (wide - m) ./ s, 8 * bound);
%!endfunction

%!function kib = resident_memory ()
%!  kib = str2double (regexp (fileread ("/proc/self/status"), 'VmRSS:\s*(\d+)', "tokens", "once"));
%!endfunction

%!function id = failure (varargin)
%!  id = "";
%!  try
%!    gpuNormalize (varargin{:});
%!  catch err
%!    id = err.identifier;
%!  end
%!endfunction

%!test
%! randn ("seed", 1);
%! for type = {"single", "double"}
%!   for sides = {[1000, 1], [1, 1000], [37, 53], [5, 7, 11]}
%!     A = cast (10 + 3 * randn (sides{1}), type{1});
%!     check (A);
%!     for dim = find (sides{1} > 1)
%!       check (A, dim);
%!     end
%!   end
%! end

%!test
%! [B, mu, sigma] = gpuNormalize (single (40000:40003));
%! assert (B, single ([-1.161895, -0.387298, 0.387298, 1.161895]), 1e-6);
%! assert ([mu, sigma], single ([40001.5, 1.290994]), 1e-6);

% Ranges and diagonal matrices are not stored as full arrays.
%!test check (1:10);
%!test check (eye (4), int8 (2));

%!test
%! A = magic (4);
%! gpuNormalize (A);
%! assert (A, magic (4));
%! assert (ans, gpuNormalize (A));

%!assert (gpuNormalize (repmat (-0.087, 3, 1)), zeros (3, 1))
%!assert (gpuNormalize ([1, NaN; 3, 4; 5, 6], 1), [-1, NaN; 0, NaN; 1, NaN])
%!assert (nthargout (1:3, @gpuNormalize, 5), {0, 5, 0})
%!assert (nthargout (1:3, @gpuNormalize, [1, 2; 3, 4], 1e30), {zeros(2), [1, 2; 3, 4], zeros(2)})
%!assert (nthargout (1:3, @gpuNormalize, []), {[], NaN, NaN})
%!assert (nthargout (1:3, @gpuNormalize, zeros (0, 3), 1), {zeros(0, 3), NaN(1, 3), NaN(1, 3)})
%!assert (nthargout (1:2, @gpuNormalize, zeros (0, 3), 2), {zeros(0, 3), zeros(0, 1)})

%!error id=warpkit:usage gpuNormalize ()
%!error id=warpkit:usage gpuNormalize (1, 1, 1)
%!error id=warpkit:usage [a, b, c, d] = gpuNormalize (1)
%!error id=warpkit:complex gpuNormalize ([1i, 2])
%!error id=warpkit:sparse gpuNormalize (speye (3))
%!test
%! for A = {"text", int32([1, 2]), [true, false], {1}, struct("a", 1), @sin}
%!   assert (failure (A{1}), "warpkit:type");
%! end
%!test
%! for dim = {0, -1, 1.5, NaN, Inf, [], [1, 2], "all", 1i, {1}}
%!   assert (failure (magic (3), dim{1}), "warpkit:dim");
%! end

% The variable is read when the device opens: once, and again after `clear`.
%!test
%! chosen = getenv ("WARPKIT_DEVICE");
%! unwind_protect
%!   gpuNormalize (1:3);
%!   setenv ("WARPKIT_DEVICE", "abacus");
%!   assert (gpuNormalize (1:3), [-1, 0, 1]);
%!   clear gpuNormalize
%!   assert (failure (1:3), "warpkit:invalidArgument");
%!   setenv ("WARPKIT_DEVICE", "cuda:999");
%!   assert (failure (1:3), "warpkit:noDevice");
%! unwind_protect_cleanup
%!   setenv ("WARPKIT_DEVICE", chosen);
%! end_unwind_protect
%! assert (gpuNormalize (1:3), [-1, 0, 1]);

% A leak of one copy of A in each call would come to 8 MB or more.
%!test
%! A = rand (100);
%! for round = 1:2
%!   before = resident_memory ();
%!   for i = 1:1000
%!     assert (failure (A, 0), "warpkit:dim");
%!   end
%!   for i = 1:100
%!     [B, mu, sigma] = gpuNormalize (A, 1);
%!     if (mod (i, 10) == 0)
%!       clear gpuNormalize
%!     end
%!   end
%! end
%! assert (resident_memory () - before < 4000);
%! check (A + 10);
